// Opening a file, and its accesses. Each access has a view of its own.
module;
#include <cstddef>
#include <cstdint>
#include <source_location>
#include <string_view>
#include <typeinfo>
#include <utility>
#include <vector>
module belay.api.file;
import belay.api.boundary;
import belay.datatype.constructors;
import belay.file.file;

namespace belay {
namespace {

using core::Bytes;
using core::Count;
using core::Ref;

enum class Contents : bool { kept, dropped };

detail::Owner opened(const char* call, const Comm& comm, std::string_view path, int mode, Contents contents,
                     detail::Where where) {
  return detail::Owner(core::api_call(call, where, [&](core::Engine&) {
    const auto& members = core::object_at<core::Communicator>(detail::from_c(comm.handle()));
    const auto file = core::make<core::File>(members, path, mode, core::Info());
    if (contents == Contents::dropped) file->resize(0);
    return core::publish(file);
  }));
}

template <class Body>
auto on_file(const char* call, detail::Handle handle, detail::Where where, Body body) {
  return core::api_call(call, where,
                        [&](core::Engine&) { return body(*Ref(core::object_at<core::File>(handle))); });
}

Ref<const core::View> view_from(std::uint64_t offset, const core::Datatype& filetype) {
  return core::make<core::View>(core::bytes_of(offset, 1), core::byte_type(), filetype, "native", true);
}

Ref<const core::View> view_of_part(const Part& part, const core::Data& data, const core::Datatype& element) {
  const std::size_t dimensions = part.whole.size();
  if (dimensions == 0 || part.start.size() != dimensions || part.size.size() != dimensions) {
    core::fail(
        ErrorClass::dims,
        "The part's whole, start and size have {}, {} and {} numbers. Give each one for every dimension.",
        dimensions, part.start.size(), part.size.size());
  }
  std::vector<core::Slice> slices;
  Count elements = 1;
  for (std::size_t at = 0; at < dimensions; ++at) {
    slices.push_back({core::bytes_of(part.whole[at], 1), core::bytes_of(part.size[at], 1),
                      core::bytes_of(part.start[at], 1)});
    elements = core::bytes_of(elements, part.size[at]);
  }
  if (elements == 0 && data.bytes() == 0) return view_from(0, core::byte_type());
  if (elements == 0 || data.bytes() != core::bytes_of(elements, element.size())) {
    core::fail(ErrorClass::count, "The part has {} elements, but the storage has {}. Make them equal.",
               elements, data.bytes() / element.size());
  }
  const auto box =
      core::subarray_type(slices, core::Order::c, *core::contiguous_type(element.size(), core::byte_type()));
  box->commit();
  return view_from(part.offset, *box);
}

void require_whole(const core::File& file, const core::Status& status, const core::Data& data) {
  if (status.bytes == data.bytes()) return;
  core::fail(ErrorClass::io, "Only {} of the {} bytes could be read before the end of {}. Check its size.",
             status.bytes, data.bytes(), file.describe());
}

}  // namespace

File File::create(const Comm& comm, std::string_view path, Where where) {
  return File(opened("File::create", comm, path, core::amode::create | core::amode::read_write,
                     Contents::dropped, where));
}
File File::open(const Comm& comm, std::string_view path, Where where) {
  return File(opened("File::open", comm, path, core::amode::read_only, Contents::kept, where));
}
File File::update(const Comm& comm, std::string_view path, Where where) {
  return File(opened("File::update", comm, path, core::amode::read_write, Contents::kept, where));
}

void File::transfer_part(Way way, const detail::View& view, detail::Handle element, const Part& part,
                         Where where) const {
  const bool reading = way == Way::read;
  on_file(reading ? "File::read" : "File::write", file_.get(), where, [&](core::File& file) {
    const core::Data data = core::data_of(view);
    Ref<const core::View> box;
    file.on_all([&] { box = view_of_part(part, data, core::object_at<core::Datatype>(element)); });
    const core::Status status =
        file.access_all(reading ? core::Transfer::read : core::Transfer::write, {.view = box.get()}, data);
    if (reading) file.on_all([&] { require_whole(file, status, data); });
  });
}

void File::transfer_at(Way way, const detail::View& view, std::uint64_t offset, Where where) const {
  const bool reading = way == Way::read;
  on_file(reading ? "File::read_at" : "File::write_at", file_.get(), where, [&](core::File& file) {
    const core::Data data = core::data_of(view);
    const auto bytes = view_from(offset, core::byte_type());
    require_whole(
        file,
        file.access(reading ? core::Transfer::read : core::Transfer::write, {.view = bytes.get()}, data),
        data);
  });
}

std::uint64_t File::size(Where where) const {
  return on_file("File::size", file_.get(), where, [](core::File& file) { return file.bytes(); });
}

void File::sync(Where where) const {
  on_file("File::sync", file_.get(), where, [](core::File& file) { file.sync(); });
}

void File::close(Where where) && {
  on_file("File::close", file_.get(), where, [&](core::File& file) {
    file.require_no_split();
    core::runtime().registry.remove(core::core_handle(file_.release()));
    file.close();
  });
}

}  // namespace belay
