// What this library is, and what it assumes of Fortran.
module;
#include <mpi.h>
#include <algorithm>
#include <bit>
#include <cctype>
#include <cstring>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
export module belay.abi.versions;
import belay.abi;

namespace belay::abi {
using namespace core;

std::string key_for(const TypeFacts& type, std::string_view property) {
  std::string key = text("{}_{}", type.name, property);
  std::ranges::transform(key, key.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return key;
}

[[noreturn]] void refuse_fortran_settings() {
  fail(ErrorClass::abi,
       "Belay's Fortran types and logical values are fixed. "
       "Read them with MPI_Abi_get_fortran_info and MPI_Abi_get_fortran_booleans.");
}

}  // namespace belay::abi

export namespace belay::abi {

std::pair<int, int> get_version() { return {MPI_VERSION, MPI_SUBVERSION}; }
std::pair<int, int> abi_get_version() { return {MPI_ABI_VERSION, MPI_ABI_SUBVERSION}; }

std::string get_library_version() {
  return text("Belay {}: MPI {}.{}, standard ABI {}.{}", BELAY_VERSION, MPI_VERSION, MPI_SUBVERSION,
              MPI_ABI_VERSION, MPI_ABI_SUBVERSION);
}

Ref<Info> abi_get_info() {
  auto info = make<Info>();
  info->set("mpi_aint_size", text("{}", sizeof(MPI_Aint)));
  info->set("mpi_count_size", text("{}", sizeof(MPI_Count)));
  info->set("mpi_offset_size", text("{}", sizeof(MPI_Offset)));
  return info;
}

Ref<Info> abi_get_fortran_info() {
  using enum Predefined;
  auto info = make<Info>();
  for (const Predefined id : {logical, integer, real, double_precision}) {
    info->set(key_for(facts_of(id), "size"), text("{}", predefined_type(id).size()));
  }
  for (const TypeFacts& type : predefined_types()) {
    if (type.id >= logical1 || type.id == double_complex) info->set(key_for(type, "supported"), "true");
  }
  return info;
}

// True is 1 and false is 0, at every size.
bool abi_get_fortran_booleans(int size, void* true_value, void* false_value) {
  if (size > 16 || !std::has_single_bit(static_cast<unsigned>(kind::natural::in("logical_size", size)))) {
    fail(ErrorClass::arg, "No LOGICAL has {} bytes. Use 1, 2, 4, 8 or 16.", size);
  }
  require("logical_true", true_value);
  require("logical_false", false_value);
  std::memset(false_value, 0, size);
  std::memset(true_value, 0, size);
  static_cast<char*>(true_value)[std::endian::native == std::endian::little ? 0 : size - 1] = 1;
  return true;
}

// The standard allows these only where the library does not know the values yet.
void abi_set_fortran_info(const Info& /*info*/) { refuse_fortran_settings(); }
void abi_set_fortran_booleans(int /*size*/, const void* /*true_value*/, const void* /*false_value*/) {
  refuse_fortran_settings();
}

}  // namespace belay::abi
