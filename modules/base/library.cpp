// A shared library that only some jobs need. Once loaded, it stays.
module;
#include <dlfcn.h>
#include <string>
export module belay.base.library;
import belay.base.fail;

export namespace belay::core {

class Library {
 public:
  // `package` is Debian's name for it.
  Library(const char* file, const char* package)
      : file_(file), handle_(::dlopen(file, RTLD_NOW | RTLD_LOCAL)) {
    if (handle_ != nullptr) return;
    fail(ErrorClass::other, "This job needs {}, which could not be loaded: {}.\nInstall it ({} on Debian).",
         file, std::string(::dlerror()), package);
  }

  template <class Function>
  void find(Function*& function, const char* name) const {
    function = reinterpret_cast<Function*>(::dlsym(handle_, name));
    if (function == nullptr) fail(ErrorClass::other, "The installed {} has no {}.", file_, name);
  }

 private:
  const char* file_;
  void* handle_;
};

}  // namespace belay::core
