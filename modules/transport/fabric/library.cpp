// libfabric itself, loaded when a job first needs it, and the owners of its objects.
module;
#include <rdma/fabric.h>
#include <array>
#include <csignal>
#include <memory>
#include <string_view>
export module belay.transport.fabric.library;
import belay.base.fail;
import belay.base.library;

// LeakSanitizer's, if the program has it.
extern "C" [[gnu::weak]] void __lsan_disable();
extern "C" [[gnu::weak]] void __lsan_enable();

namespace belay::core {

// libfabric, its providers and the libraries that they link take over signals such as SIGSEGV as they
// start. This puts the program's handlers back. Until then it holds off the signals that end a job, since
// PSM's handler for them calls exit, which waits for ever for a lock that the starting libfabric holds.
export class SignalKeeper {
 public:
  SignalKeeper() {
    sigset_t ending;
    ::sigemptyset(&ending);
    ::sigaddset(&ending, SIGINT);
    ::sigaddset(&ending, SIGTERM);
    ::pthread_sigmask(SIG_BLOCK, &ending, &mask_);
    for (int signal = 1; signal < standard_signals; ++signal) ::sigaction(signal, nullptr, &actions_[signal]);
  }
  SignalKeeper(const SignalKeeper&) = delete;
  SignalKeeper& operator=(const SignalKeeper&) = delete;
  ~SignalKeeper() {
    for (int signal = 1; signal < standard_signals; ++signal) ::sigaction(signal, &actions_[signal], nullptr);
    ::pthread_sigmask(SIG_SETMASK, &mask_, nullptr);
  }

 private:
  static constexpr int standard_signals = 32;
  std::array<struct sigaction, standard_signals> actions_{};
  sigset_t mask_{};
};

// Some providers lose a few small blocks for each endpoint and connection. While this lives, what they
// allocate is kept out of the leak report of a user's program.
export class LeakExcuse {
 public:
  LeakExcuse() {
    if (__lsan_disable != nullptr) __lsan_disable();
  }
  LeakExcuse(const LeakExcuse&) = delete;
  LeakExcuse& operator=(const LeakExcuse&) = delete;
  ~LeakExcuse() {
    if (__lsan_enable != nullptr) __lsan_enable();
  }
};

// These are all the functions that it exports. The rest are reached through its objects.
export struct Libfabric {
  decltype(&fi_getinfo) getinfo;
  decltype(&fi_dupinfo) dupinfo;
  decltype(&fi_freeinfo) freeinfo;
  decltype(&fi_fabric) fabric;
  decltype(&fi_version) version;
  const char* (*strerror)(int);
};

Libfabric load_libfabric() {
  const Library library("libfabric.so.1", "libfabric1");
  Libfabric functions{};
  library.find(functions.getinfo, "fi_getinfo");
  library.find(functions.dupinfo, "fi_dupinfo");
  library.find(functions.freeinfo, "fi_freeinfo");
  library.find(functions.fabric, "fi_fabric");
  library.find(functions.version, "fi_version");
  library.find(functions.strerror, "fi_strerror");
  return functions;
}

export const Libfabric& libfabric() {
  static const Libfabric functions = load_libfabric();
  return functions;
}

// `action` completes "libfabric could not ...".
export void check_fabric(long result, std::string_view action) {
  if (result >= 0) return;
  fail(result == -ENOMEM ? ErrorClass::no_mem : ErrorClass::other, "libfabric could not {}: {}.", action,
       libfabric().strerror(static_cast<int>(-result)));
}

export void close_fabric_object(fid& object) { object.ops->close(&object); }

export struct FabricCloser {
  void operator()(fi_info* info) const { libfabric().freeinfo(info); }
  template <class T>
  void operator()(T* object) const {
    close_fabric_object(object->fid);
  }
};

export template <class T>
using FabricOwner = std::unique_ptr<T, FabricCloser>;

// `open` is a call of libfabric that gives an object through its argument.
export template <class T, class Open>
FabricOwner<T> open_fabric_object(std::string_view action, Open open) {
  T* object = nullptr;
  check_fabric(open(&object), action);
  return FabricOwner<T>(object);
}

}  // namespace belay::core
