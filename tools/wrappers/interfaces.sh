# shellcheck shell=bash disable=SC2154
# The part of mpicxx that serves `import belay;`. A compiled interface fits only the compiler and flags
# that made it, so Belay installs the sources, and this compiles them on first use and keeps the result.
# It reads the wrapper's `name`, `module_compiler` and `arguments`, and changes its `compiler` and
# `compile_flags`.

refuse() {
  echo "$name: $*" >&2
  exit 1
}

# Sets `sources`, `objects`, `search_flags` (what finds a header) and `dialect` (what an interface must
# share with its importer). Of the macros, only reserved ones can change the standard library.
sort_arguments() {
  local argument option='' forced=false
  sources=() objects=() search_flags=() dialect=() standard=''
  for argument in "${arguments[@]}"; do
    case $option in
      -o | -MF | -MT | -MQ | -Xlinker) argument='' ;;
      -I | -D | -U | -x | -isystem | -iquote | -idirafter | -include | -imacros) argument=$option$argument ;;
      -target | --sysroot) argument=--${option##*-}=$argument ;;
      -Xclang | -mllvm) dialect+=("$option" "$argument") argument='' ;;
    esac
    option=''
    case $argument in
      -[oIDUx] | -M[FTQ] | -Xlinker | -Xclang | -mllvm | -target | --sysroot) option=$argument ;;
      -isystem | -iquote | -idirafter | -include | -imacros) option=$argument ;;
      -x*) if [[ $argument == -xc++* ]]; then forced=true; else forced=false; fi ;;
      -fsyntax-only | -fmodule* | -fprebuilt* | -fdeps* | -fdiagnostics* | -fuse-ld* | -ftime*) ;;
      -std=*) standard=${argument#*++} dialect+=("$argument") ;;
      -[fmO]* | -[DU]_* | -pthread | -stdlib=* | -nostdinc* | --target=* | --sysroot=* | --gcc-*) dialect+=("$argument") ;;
      -isystem*) dialect+=("$argument") ;;
      -[IDUi]*) search_flags+=("$argument") ;;
      -* | '') ;;
      *.o | *.a) objects+=("$argument") ;;
      *.cpp | *.cc | *.cxx | *.C | *.c++ | *.cppm | *.ccm | *.cxxm | *.ixx) sources+=("$argument") ;;
      *) if $forced; then sources+=("$argument"); fi ;;
    esac
  done
}

# An import is nearly always in the source itself. The preprocessor finds one in a header.
imports_belay() {
  local import='^[[:space:]]*(export[[:space:]]+)?import[[:space:]]+belay[[:space:]]*;'
  if ((${#sources[@]} == 0)) || [[ $standard == @(98|03|0x|1?) ]]; then return 1; fi
  grep -qsE "$import" "${sources[@]}" ||
    grep -qE "$import" < <("${module_compiler[@]}" "${compile_flags[@]}" "${dialect[@]}" "${search_flags[@]}" \
      -E -xc++ "${sources[@]}" 2>/dev/null)
}

# Sets `family`, and `macros`, which identify the compiler and its standard library.
identify_compiler() {
  macros=$("${compiler[@]}" "${dialect[@]}" -dM -E -xc++ -include version /dev/null)
  if [[ $macros =~ __clang_major__\ ([0-9]+) ]]; then
    family=clang
    ((BASH_REMATCH[1] >= 19)) && return
  elif [[ $macros =~ __GNUC__\ ([0-9]+) ]]; then
    family=gcc
    ((BASH_REMATCH[1] >= 16)) && return
  fi
  refuse "${compiler[*]} cannot compile \`import belay;\`. Set BELAY_CXX to Clang 19+ or GCC 16+."
}

# provide_interfaces FOLDER 'MODULE:SOURCE...': each module is listed after those that it imports.
provide_interfaces() {
  sort_arguments
  # Sanitizers, OpenMP and link-time optimisation need an importer's compiler to link it too.
  # W5belay is the module's name in a mangled symbol.
  if ((${#objects[@]} > 0)) && grep -qsF W5belay "${objects[@]}"; then compiler=("${module_compiler[@]}"); fi
  imports_belay || return 0
  compiler=("${module_compiler[@]}")
  if [[ -z $standard ]]; then compile_flags+=(-std=c++20) dialect+=(-std=c++20); fi
  identify_compiler

  local units unit key cache import_flags
  read -ra units <<<"$2"
  key=$({ printf '%s\n' "$1" "$macros" "${dialect[@]}" && cd "$1" && cat "${units[@]#*:}"; } | sha256sum)
  cache=${XDG_CACHE_HOME:-${HOME-}/.cache}/belay/${key:0:24}
  mkdir -p "$cache" || refuse "compiled interfaces cannot be kept in $cache. Set XDG_CACHE_HOME to a writable folder."
  if [[ $family == clang ]]; then
    import_flags=("-fprebuilt-module-path=$cache")
  else
    import_flags=(-fmodules -Mno-modules "-fmodule-mapper=$cache/mapper")
  fi
  compile_flags+=("${import_flags[@]}")
  if [[ -e $cache/complete ]]; then return; fi

  # Under make -j, one call compiles them and the others wait.
  {
    flock 9
    if [[ -e $cache/complete ]]; then return; fi
    for unit in "${units[@]%%:*}"; do echo "$unit $cache/$unit.gcm"; done >"$cache/mapper"
    for unit in "${units[@]}"; do
      local output=(-xc++-module --precompile -o "$cache/${unit%%:*}.pcm")
      if [[ $family == gcc ]]; then output=(-xc++ -fmodule-only -c); fi
      "${compiler[@]}" "${dialect[@]}" "${import_flags[@]}" -w "${output[@]}" "$1/${unit#*:}" ||
        refuse "Belay's interfaces do not compile with these flags: ${dialect[*]}"
    done
    touch "$cache/complete"
  } 9>"$cache/lock"
}
