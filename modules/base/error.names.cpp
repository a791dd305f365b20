// The name and meaning of each error class.
module;
#include <array>
#include <cstddef>
#include <string_view>
module belay.base.error;

namespace belay {
namespace {

struct Words {
  std::string_view name;
  std::string_view meaning;
};

constexpr auto class_words = std::to_array<Words>({
    {"MPI_SUCCESS", "no error"},
    {"MPI_ERR_BUFFER", "invalid buffer"},
    {"MPI_ERR_COUNT", "invalid count"},
    {"MPI_ERR_TYPE", "invalid datatype"},
    {"MPI_ERR_TAG", "invalid tag"},
    {"MPI_ERR_COMM", "invalid communicator"},
    {"MPI_ERR_RANK", "invalid rank"},
    {"MPI_ERR_REQUEST", "invalid request"},
    {"MPI_ERR_ROOT", "invalid root"},
    {"MPI_ERR_GROUP", "invalid group"},
    {"MPI_ERR_OP", "invalid operation"},
    {"MPI_ERR_TOPOLOGY", "invalid topology"},
    {"MPI_ERR_DIMS", "invalid dimensions"},
    {"MPI_ERR_ARG", "invalid argument"},
    {"MPI_ERR_UNKNOWN", "unknown error"},
    {"MPI_ERR_TRUNCATE", "the message is longer than the receive buffer"},
    {"MPI_ERR_OTHER", "an error of no other class"},
    {"MPI_ERR_INTERN", "an internal error in Belay"},
    {"MPI_ERR_PENDING", "the request is still pending"},
    {"MPI_ERR_IN_STATUS", "the error codes are in the statuses"},
    {"MPI_ERR_ACCESS", "permission denied"},
    {"MPI_ERR_AMODE", "invalid access mode"},
    {"MPI_ERR_ASSERT", "invalid assertion"},
    {"MPI_ERR_BAD_FILE", "invalid file name"},
    {"MPI_ERR_BASE", "invalid base address"},
    {"MPI_ERR_CONVERSION", "a data conversion function failed"},
    {"MPI_ERR_DISP", "invalid displacement"},
    {"MPI_ERR_DUP_DATAREP", "the data representation is already defined"},
    {"MPI_ERR_FILE_EXISTS", "the file exists"},
    {"MPI_ERR_FILE_IN_USE", "the file is in use"},
    {"MPI_ERR_FILE", "invalid file handle"},
    {"MPI_ERR_INFO_KEY", "invalid info key"},
    {"MPI_ERR_INFO_NOKEY", "no such info key"},
    {"MPI_ERR_INFO_VALUE", "invalid info value"},
    {"MPI_ERR_INFO", "invalid info object"},
    {"MPI_ERR_IO", "an input or output error"},
    {"MPI_ERR_KEYVAL", "invalid attribute key"},
    {"MPI_ERR_LOCKTYPE", "invalid lock type"},
    {"MPI_ERR_NAME", "invalid service name"},
    {"MPI_ERR_NO_MEM", "out of memory"},
    {"MPI_ERR_NOT_SAME", "the ranks disagree about a collective call"},
    {"MPI_ERR_NO_SPACE", "no space left"},
    {"MPI_ERR_NO_SUCH_FILE", "no such file"},
    {"MPI_ERR_PORT", "invalid port name"},
    {"MPI_ERR_QUOTA", "quota exceeded"},
    {"MPI_ERR_READ_ONLY", "the file or file system is read-only"},
    {"MPI_ERR_RMA_ATTACH", "the memory cannot be attached"},
    {"MPI_ERR_RMA_CONFLICT", "conflicting accesses to a window"},
    {"MPI_ERR_RMA_RANGE", "the access is outside the window"},
    {"MPI_ERR_RMA_SHARED", "the memory cannot be shared"},
    {"MPI_ERR_RMA_SYNC", "wrong synchronisation of one-sided calls"},
    {"MPI_ERR_SERVICE", "invalid service"},
    {"MPI_ERR_SIZE", "invalid size"},
    {"MPI_ERR_SPAWN", "the processes could not be spawned"},
    {"MPI_ERR_UNSUPPORTED_DATAREP", "unsupported data representation"},
    {"MPI_ERR_UNSUPPORTED_OPERATION", "unsupported operation"},
    {"MPI_ERR_WIN", "invalid window"},
    {"MPI_ERR_RMA_FLAVOR", "the window is of the wrong flavor"},
    {"MPI_ERR_PROC_ABORTED", "a peer has aborted"},
    {"MPI_ERR_VALUE_TOO_LARGE", "the value is too large to store"},
    {"MPI_ERR_SESSION", "invalid session"},
    {"MPI_ERR_ERRHANDLER", "invalid error handler"},
    {"MPI_ERR_ABI", "an error in the use of the standard ABI"},
});
static_assert(class_words.size() == static_cast<std::size_t>(ErrorClass::abi) + 1);

Words words_for(ErrorClass error_class) {
  const auto index = static_cast<std::size_t>(error_class);
  return index < class_words.size() ? class_words[index] : Words{};
}

}  // namespace

std::string_view name_of(ErrorClass error_class) { return words_for(error_class).name; }
std::string_view meaning_of(ErrorClass error_class) { return words_for(error_class).meaning; }

}  // namespace belay
