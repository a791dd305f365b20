// What libmpi_abi does for libmpifort_abi beyond the C interface. Errors are thrown, and the shim gives
// them to the generated `blame`. These names are private to the two libraries.
#pragma once
#include <mpi.h>
#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace belay::fortran {

// The handle last seen for an integer, which the shim reads without the lock or a call. It need not be told
// of a freeing, since C rejects a stale handle, and an integer that recurs is noted again as it is given out.
class Conversion {
 public:
  // Under the lock.
  void note(int integer, void* handle) {
    integer_.store(0, std::memory_order_relaxed);
    handle_.store(handle, std::memory_order_release);
    integer_.store(integer, std::memory_order_release);
  }
  // Gives the handle too. `integer` is not 0.
  [[nodiscard]] bool holds(int integer, void*& handle) const {
    if (integer_.load(std::memory_order_acquire) != integer) return false;
    handle = handle_.load(std::memory_order_acquire);
    return integer_.load(std::memory_order_relaxed) == integer;
  }

 private:
  std::atomic<int> integer_;
  std::atomic<void*> handle_;
};
extern Conversion conversions[256];
inline Conversion& conversion_of(int integer) { return conversions[static_cast<std::uint8_t>(integer)]; }

// How gfortran 8 and later passes an assumed-rank argument. Only `rank` dimensions are there.
struct Descriptor {
  struct Dimension {
    std::ptrdiff_t stride, lower_bound, upper_bound;
  };

  void* base;
  std::ptrdiff_t offset;
  std::ptrdiff_t element_size;
  int version;
  std::uint8_t rank;
  std::uint8_t type;
  short attribute;
  std::ptrdiff_t span;
  Dimension dimensions[15];

  [[nodiscard]] std::ptrdiff_t extent(int axis) const {
    return dimensions[axis].upper_bound - dimensions[axis].lower_bound + 1;
  }
  // In bytes.
  [[nodiscard]] std::ptrdiff_t stride(int axis) const {
    return dimensions[axis].stride * std::max(span, element_size);
  }
  [[nodiscard]] bool contiguous() const {
    if (rank == 1 && dimensions[0].stride == 1 && span == element_size) [[likely]]
      return true;
    return rank == 0 || has_no_gaps();
  }
  // The last extent of an assumed-size array is negative, and such an array has no gaps.
  [[nodiscard, gnu::noinline, clang::preserve_most]] bool has_no_gaps() const noexcept {
    bool gapless = true;
    std::ptrdiff_t size = element_size;
    for (int axis = 0; axis < rank; size *= extent(axis++)) {
      if (extent(axis) <= 0) return true;
      gapless &= extent(axis) == 1 || stride(axis) == size;
    }
    return gapless || size == 0;
  }
};

// A new datatype that finds, from the base of a section, what `count` x `type` would find in a contiguous
// copy of it. Null if there is no such data, or if those two are bad, which is for the call to say.
MPI_Datatype section_type(const char* name, const Descriptor& section, MPI_Count count, MPI_Datatype type);
[[noreturn]] void reject_section(const char* name);

// Contiguous copies of one call's sections. stage() adds one, and makes `copies` if that is null.
class Copies;
void* stage(Copies*& copies, const Descriptor& section);
// Consumes `copies`. They are written back now if `request` is null, and otherwise as it completes.
void write_back(Copies* copies, MPI_Request* request);

// How many datatypes a w collective reads on one side, or 0 if the call is going to refuse `comm`.
enum class Partners : std::uint8_t { peers, sources, destinations };
int count_of(Partners partners, MPI_Comm comm);

}  // namespace belay::fortran
