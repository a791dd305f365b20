// The error classes of the standard, and the exception that carries one.
module;
#include <source_location>
#include <stdexcept>
#include <string>
#include <string_view>
export module belay.base.error;

export namespace belay {

// The values are those of the standard ABI.
enum class ErrorClass : int {
  success,
  buffer,
  count,
  type,
  tag,
  comm,
  rank,
  request,
  root,
  group,
  op,
  topology,
  dims,
  arg,
  unknown,
  truncate,
  other,
  intern,
  pending,
  in_status,
  access,
  amode,
  assertion,
  bad_file,
  base,
  conversion,
  disp,
  dup_datarep,
  file_exists,
  file_in_use,
  file,
  info_key,
  info_nokey,
  info_value,
  info,
  io,
  keyval,
  locktype,
  name,
  no_mem,
  not_same,
  no_space,
  no_such_file,
  port,
  quota,
  read_only,
  rma_attach,
  rma_conflict,
  rma_range,
  rma_shared,
  rma_sync,
  service,
  size,
  spawn,
  unsupported_datarep,
  unsupported_operation,
  win,
  rma_flavor,
  proc_aborted,
  value_too_large,
  session,
  errhandler,
  abi,
};

// "MPI_ERR_TYPE" for ErrorClass::type; empty for a value that the standard does not define.
std::string_view name_of(ErrorClass error_class);

// What the class means, in a few words; empty for a value that the standard does not define.
std::string_view meaning_of(ErrorClass error_class);

// what() says what happened, to what, and what to do.
class Error : public std::runtime_error {
 public:
  Error(ErrorClass error_class, const std::string& message, int rank = -1, std::source_location where = {})
      : std::runtime_error(message), class_(error_class), rank_(rank), where_(where) {}

  [[nodiscard]] ErrorClass error_class() const noexcept { return class_; }
  // The world rank that raised it, or -1 outside a job.
  [[nodiscard]] int rank() const noexcept { return rank_; }
  // The caller's line, for an error from the C++ interface.
  [[nodiscard]] const std::source_location& where() const noexcept { return where_; }

 private:
  ErrorClass class_;
  int rank_;
  std::source_location where_;
};

}  // namespace belay
