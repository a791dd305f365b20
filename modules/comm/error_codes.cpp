// Error codes and classes: the standard's, and those that the user adds.
module;
#include <map>
#include <string>
#include <string_view>
export module belay.comm.error_codes;

export namespace belay::core {

// A class is a code whose class is itself. Each member raises MPI_ERR_ARG for a code that it cannot take.
class ErrorCodes {
 public:
  static constexpr int last_predefined = 16383;

  int add_class();
  int add_code(int error_class);
  void add_string(int code, std::string_view words);
  // A string must be removed before its code, and codes before their class.
  void remove_class(int error_class);
  void remove_code(int code);
  void remove_string(int code);

  [[nodiscard]] bool knows(int code) const;
  [[nodiscard]] int class_of(int code) const;
  [[nodiscard]] std::string string_of(int code) const;

  // The value of MPI_LASTUSEDCODE.
  [[nodiscard]] int last_used() const { return last_used_; }

 private:
  struct Added {
    int error_class = 0;
    int codes = 0;  // of a class
    bool has_string = false;
    std::string words;
  };

  int add(Added added);
  Added& added(int code);
  void remove(int code);

  std::map<int, Added> added_;
  int last_used_ = last_predefined;
};

// Those of this process, for use under the runtime's lock.
ErrorCodes& error_codes();

}  // namespace belay::core
