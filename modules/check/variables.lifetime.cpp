// Memory that is gone: the frame of a function that has returned, or pages that are not mapped.
module;
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <vector>
module belay.check.variables;
import belay.base.site;
import belay.check.claims;

namespace belay::core {
namespace {

Stretch own_stack() {
  pthread_attr_t attributes;
  void* lowest = nullptr;
  std::size_t size = 0;
  if (::pthread_getattr_np(::pthread_self(), &attributes) != 0) return {};
  ::pthread_attr_getstack(&attributes, &lowest, &size);
  ::pthread_attr_destroy(&attributes);
  return {reinterpret_cast<Bytes>(lowest), reinterpret_cast<Bytes>(lowest) + static_cast<Bytes>(size)};
}

// With no limit on the stack, the C library takes all the addresses below it, into which the heap then grows.
bool below_caller(Bytes address) {
  constexpr Bytes deepest = 8 * mib;
  thread_local const Stretch stack = own_stack();
  if (address < stack.begin || address >= stack.end) return false;
  const std::vector<StackFrame> caller = user_frames(1);
  const auto top = caller.empty() ? 0 : static_cast<Bytes>(caller[0].stack_pointer);
  return top < stack.end && address < top && address > top - deepest;
}

}  // namespace

const char* why_unusable(const void* first, Bytes size) {
  const auto address = reinterpret_cast<Bytes>(first);
  if (size == 0) return nullptr;
  if (below_caller(address)) return "was a local variable of a function that has returned";
  const Bytes skipped = static_cast<std::uintptr_t>(address) % ::sysconf(_SC_PAGESIZE);
  const bool unmapped = ::msync(displaced(first, -skipped), size + skipped, MS_ASYNC) != 0 && errno == ENOMEM;
  return unmapped ? "has been freed, or was never allocated" : nullptr;
}

}  // namespace belay::core
