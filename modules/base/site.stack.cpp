// Finding the user's code on the stack.
module;
#include <link.h>
#include <unwind.h>
#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>
module belay.base.site;

namespace belay::core {
namespace {

struct Loaded {
  std::uintptr_t code;
  const char* name = "";  // which it also is for the program
  std::uintptr_t bias = 0;
};

Loaded loaded_at(std::uintptr_t code) {
  Loaded found{code};
  ::dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* result) {
        Loaded& wanted = *static_cast<Loaded*>(result);
        for (const ElfW(Phdr) & part : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
          if (part.p_type != PT_LOAD || wanted.code - object->dlpi_addr - part.p_vaddr >= part.p_memsz)
            continue;
          wanted = {wanted.code, object->dlpi_name, object->dlpi_addr};
          return 1;
        }
        return 0;
      },
      &found);
  return found;
}

bool in_belay(std::uintptr_t code) {
  static const std::uintptr_t own = loaded_at(reinterpret_cast<std::uintptr_t>(&loaded_at)).bias;
  const Loaded holder = loaded_at(code);
  return holder.bias == own || std::string_view(holder.name).find("libmpifort_abi") != std::string_view::npos;
}

}  // namespace

std::vector<StackFrame> user_frames(std::size_t most) {
  struct Walk {
    std::size_t most;
    std::vector<StackFrame> frames;
  } walk{most};
  walk.frames.reserve(most);
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* state) {
        auto& [limit, frames] = *static_cast<Walk*>(state);
        const std::uintptr_t after_call = _Unwind_GetIP(context);
        if (after_call == 0) return _URC_END_OF_STACK;
        if (frames.empty() && in_belay(after_call - 1)) return _URC_NO_REASON;
        // The unwinder gives the start of the frame that it has just left.
        const std::uintptr_t boundary = _Unwind_GetCFA(context);
        if (!frames.empty()) frames.back().start = boundary;
        frames.push_back({after_call - 1, boundary, _Unwind_GetGR(context, frame_register)});
        return frames.size() < limit ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &walk);
  return std::move(walk.frames);
}

Binary binary_at(std::uintptr_t code) {
  const Loaded holder = loaded_at(code);
  if (*holder.name != '\0') return {holder.name, holder.bias};
  std::error_code ignored;
  return {std::filesystem::read_symlink("/proc/self/exe", ignored), holder.bias};
}

const Site& Site::here(const char* call) {
  using Codes = decltype(Site::offsets);
  static auto& known = *new std::map<std::pair<const char*, Codes>, Site>;
  Codes codes{};
  std::size_t depth = 0;
  for (const StackFrame& frame : user_frames(codes.size())) codes[depth++] = frame.code;
  const auto [entry, fresh] = known.try_emplace({call, codes});
  Site& site = entry->second;
  if (!fresh) return site;
  const Binary binary = binary_at(codes[0]);
  std::string_view(call).copy(site.call.data(), site.call.size() - 1);
  binary.file.copy(site.file.data(), site.file.size() - 1);
  for (std::size_t index = 0; index < depth && loaded_at(codes[index]).bias == binary.bias; ++index)
    site.offsets[index] = codes[index] - binary.bias;
  return site;
}

}  // namespace belay::core
