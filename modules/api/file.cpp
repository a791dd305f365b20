// A file that the ranks of a communicator read and write together.
module;
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>
export module belay.api.file;
export import belay.api.comm;

extern "C++" {
struct MPI_ABI_File;  // MPI_File points to it
}

export namespace belay {

// One rank's box of an array that lies in a file in row-major order. Each list has a number of elements
// for each dimension.
struct Part {
  std::vector<std::size_t> whole;
  std::vector<std::size_t> start;
  std::vector<std::size_t> size;
  std::uint64_t offset = 0;  // of the array in the file, in bytes
};

// Values lie in it as in memory, but without padding. Dropping one waits for no other rank, and neither
// flushes it nor reports an error: close() does both.
class File {
  using Where = detail::Where;

 public:
  // These three are collective. `create` empties a file that exists, `open` is for reading, and `update`
  // is for reading and writing one that exists.
  static File create(const Comm& comm, std::string_view path, Where where = Where::current());
  static File open(const Comm& comm, std::string_view path, Where where = Where::current());
  static File update(const Comm& comm, std::string_view path, Where where = Where::current());

  // As for Comm. The calls below neither use nor change the view and the pointers of C.
  inline static File borrow(MPI_ABI_File* file) {
    return File(detail::Owner(detail::from_c(file), detail::Claim::borrowed));
  }
  inline static File adopt(MPI_ABI_File* file) { return File(detail::Owner(detail::from_c(file))); }
  [[nodiscard]] inline MPI_ABI_File* handle() const { return detail::to_c<MPI_ABI_File>(file_.get()); }
  [[nodiscard]] inline MPI_ABI_File* release() && { return detail::to_c<MPI_ABI_File>(file_.release()); }

  // These four take a plain value, or a contiguous range or a Slice of them. A read fills all of its
  // storage, or throws. The first two are collective, and throw on every rank if they do on one.
  template <class Values>
  void write(const Values& values, const Part& part, Where where = Where::current()) const {
    transfer_part(Way::write, source(values), detail::type_of<Element<Values>>(), part, where);
  }
  template <class Storage>
  void read(Storage&& storage, const Part& part, Where where = Where::current()) const {
    transfer_part(Way::read, target(storage), detail::type_of<Element<Storage>>(), part, where);
  }
  template <class Values>
  void write_at(const Values& values, std::uint64_t offset, Where where = Where::current()) const {
    transfer_at(Way::write, source(values), offset, where);
  }
  template <class Storage>
  void read_at(Storage&& storage, std::uint64_t offset, Where where = Where::current()) const {
    transfer_at(Way::read, target(storage), offset, where);
  }

  // In bytes.
  [[nodiscard]] std::uint64_t size(Where where = Where::current()) const;

  // Both are collective, and return when every rank's writes are durable.
  void sync(Where where = Where::current()) const;
  void close(Where where = Where::current()) &&;

 private:
  enum class Way : bool { read, write };

  inline explicit File(detail::Owner file) : file_(std::move(file)) {}

  template <class Values>
  static detail::View source(Values& values) {
    static_assert(detail::Direct<Values>,
                  "belay: a file takes a plain value, or a contiguous range of them.");
    if constexpr (detail::Direct<Values> && detail::check_blocking<Values>()) return detail::view_of(values);
    return {};
  }
  template <class Storage>
  static detail::View target(Storage& storage) {
    detail::check_receivable<Storage>();
    return source(storage);
  }

  void transfer_part(Way way, const detail::View& view, detail::Handle element, const Part& part,
                     Where where) const;
  void transfer_at(Way way, const detail::View& view, std::uint64_t offset, Where where) const;

  detail::Owner file_;
};

}  // namespace belay
