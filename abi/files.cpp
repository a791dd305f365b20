// Parallel I/O.
module;
#include <mpi.h>
#include <string>
#include <string_view>
#include <tuple>
export module belay.abi.files;
export import belay.abi;
export import belay.file.file;
import belay.abi.errors;
import belay.datatype.constructors;

namespace belay::abi {
using namespace core;

constexpr Transfer in = Transfer::read;
constexpr Transfer out = Transfer::write;
constexpr Start own{Start::own};
constexpr Start shared{Start::shared};
Start at(MPI_Offset offset) { return {Start::none, offset}; }

// An independent access is complete when its nonblocking call returns.
Ref<Request> finished(const File& file, const Status& status) {
  struct Finished final : Request {
    Finished(const File& file, const Status& status) : Request(&file) {
      status_ = status;
      complete();
    }
  };
  return make<Finished>(file, status);
}

// The user must free a derived type, and may have freed the original.
Ref<const Datatype> copy_for_user(const Datatype& type) {
  if (type.predefined()) return type;
  const Ref<Datatype> copy = stand_in_for(type);
  copy->commit();
  return copy;
}

HasErrhandler& handler_holder(Unchecked<File> file) { return file.is_null() ? null_file() : file.get(); }

}  // namespace belay::abi

export namespace belay::abi {

namespace kind {
using file = HandleOf<File>;
}

// Opening and managing

Ref<File> file_open(const Communicator& comm, std::string_view name, int mode, const Info& hints) {
  return make<File>(comm, name, mode, hints);
}

// The handle goes even if the data could not be flushed, and the file's handler still hears of that.
void file_close(Held<File> held) {
  const Ref<File> file = held.freeable();
  file->require_no_split();
  held.release();
  try {
    file->close();
  } catch (const Error& error) {
    raise_on(file.get(), error);
  }
}

void file_delete(std::string_view name, const Info& /*hints*/) { delete_file(std::string(name)); }
void file_set_size(File& file, MPI_Offset size) { file.resize(size); }
void file_preallocate(File& file, MPI_Offset size) { file.preallocate(size); }
Bytes file_get_size(const File& file) { return file.bytes(); }
Ref<Group> file_get_group(const File& file) { return make<Group>(file.group()); }
int file_get_amode(const File& file) { return file.mode(); }
void file_set_info(File& file, const Info& hints) { file.take_hints(hints); }
Ref<Info> file_get_info(const File& file) { return file.hints(); }
void file_set_atomicity(File& file, bool atomic) { file.set_atomic(atomic); }
bool file_get_atomicity(const File& file) { return file.atomic(); }
void file_sync(File& file) { file.sync(); }

const Errhandler& file_get_errhandler(Unchecked<File> file) { return handler_holder(file).errhandler(); }
void file_set_errhandler(Unchecked<File> file, const Errhandler& handler) {
  handler_holder(file).set_errhandler(handler.suited_to(Kind::file));
}
void file_call_errhandler(Unchecked<File> file, int code) {
  constexpr auto name = "MPI_File_call_errhandler";
  if (!file.is_null()) return call_errhandler(name, file.get(), code);
  react(name, null_file().errhandler(), Handle::none, raised_by_program(code));
}

// Views and pointers

void file_set_view(File& file, MPI_Offset displacement, const Datatype& etype, const Datatype& filetype,
                   std::string_view representation, const Info& hints) {
  file.set_view(displacement, etype, filetype, representation);
  file.take_hints(hints);
}

using ViewParts = std::tuple<Bytes, Ref<const Datatype>, Ref<const Datatype>, std::string_view>;
ViewParts file_get_view(const File& file) {
  const View& view = file.view();
  return {view.displacement, copy_for_user(*view.etype), copy_for_user(*view.filetype), view.representation};
}

Bytes file_get_type_extent(const File& file, const Datatype& type) {
  return file.view().stored(type)->extent();
}
Bytes file_get_byte_offset(const File& file, MPI_Offset offset) {
  return file.view().offset_of(file.view().positions(offset, 0).first);
}

void file_seek(File& file, MPI_Offset offset, int whence) { file.seek(offset, Whence{whence}); }
void file_seek_shared(File& file, MPI_Offset offset, int whence) { file.seek_shared(offset, Whence{whence}); }
Count file_get_position(const File& file) { return file.pointer(); }
Count file_get_position_shared(File& file) { return file.shared_pointer(); }

// Independent access

void file_read(File& file, const Data& data, StatusSlot status) { status.set(file.access(in, own, data)); }
void file_write(File& file, const Data& data, StatusSlot status) { status.set(file.access(out, own, data)); }
void file_read_at(File& file, MPI_Offset offset, const Data& data, StatusSlot status) {
  status.set(file.access(in, at(offset), data));
}
void file_write_at(File& file, MPI_Offset offset, const Data& data, StatusSlot status) {
  status.set(file.access(out, at(offset), data));
}
void file_read_shared(File& file, const Data& data, StatusSlot status) {
  status.set(file.access(in, shared, data));
}
void file_write_shared(File& file, const Data& data, StatusSlot status) {
  status.set(file.access(out, shared, data));
}
Ref<Request> file_iread(File& file, const Data& data) { return finished(file, file.access(in, own, data)); }
Ref<Request> file_iwrite(File& file, const Data& data) { return finished(file, file.access(out, own, data)); }
Ref<Request> file_iread_at(File& file, MPI_Offset offset, const Data& data) {
  return finished(file, file.access(in, at(offset), data));
}
Ref<Request> file_iwrite_at(File& file, MPI_Offset offset, const Data& data) {
  return finished(file, file.access(out, at(offset), data));
}
Ref<Request> file_iread_shared(File& file, const Data& data) {
  return finished(file, file.access(in, shared, data));
}
Ref<Request> file_iwrite_shared(File& file, const Data& data) {
  return finished(file, file.access(out, shared, data));
}

// Collective access

void file_read_all(File& file, const Data& data, StatusSlot status) {
  status.set(file.access_all(in, own, data));
}
void file_write_all(File& file, const Data& data, StatusSlot status) {
  status.set(file.access_all(out, own, data));
}
void file_read_at_all(File& file, MPI_Offset offset, const Data& data, StatusSlot status) {
  status.set(file.access_all(in, at(offset), data));
}
void file_write_at_all(File& file, MPI_Offset offset, const Data& data, StatusSlot status) {
  status.set(file.access_all(out, at(offset), data));
}
void file_read_ordered(File& file, const Data& data, StatusSlot status) {
  status.set(file.access_all(in, shared, data));
}
void file_write_ordered(File& file, const Data& data, StatusSlot status) {
  status.set(file.access_all(out, shared, data));
}
Ref<Request> file_iread_all(File& file, const Data& data) { return file.start_access_all(in, own, data); }
Ref<Request> file_iwrite_all(File& file, const Data& data) { return file.start_access_all(out, own, data); }
Ref<Request> file_iread_at_all(File& file, MPI_Offset offset, const Data& data) {
  return file.start_access_all(in, at(offset), data);
}
Ref<Request> file_iwrite_at_all(File& file, MPI_Offset offset, const Data& data) {
  return file.start_access_all(out, at(offset), data);
}

// Split collective access

void file_read_all_begin(File& file, const Data& data) { file.begin_split(in, own, data); }
void file_write_all_begin(File& file, const Data& data) { file.begin_split(out, own, data); }
void file_read_at_all_begin(File& file, MPI_Offset offset, const Data& data) {
  file.begin_split(in, at(offset), data);
}
void file_write_at_all_begin(File& file, MPI_Offset offset, const Data& data) {
  file.begin_split(out, at(offset), data);
}
void file_read_ordered_begin(File& file, const Data& data) { file.begin_split(in, shared, data); }
void file_write_ordered_begin(File& file, const Data& data) { file.begin_split(out, shared, data); }
void file_read_all_end(File& file, const void* /*buffer*/, StatusSlot status) {
  status.set(file.end_split(in, Start::own));
}
void file_write_all_end(File& file, const void* /*buffer*/, StatusSlot status) {
  status.set(file.end_split(out, Start::own));
}
void file_read_at_all_end(File& file, const void* /*buffer*/, StatusSlot status) {
  status.set(file.end_split(in, Start::none));
}
void file_write_at_all_end(File& file, const void* /*buffer*/, StatusSlot status) {
  status.set(file.end_split(out, Start::none));
}
void file_read_ordered_end(File& file, const void* /*buffer*/, StatusSlot status) {
  status.set(file.end_split(in, Start::shared));
}
void file_write_ordered_end(File& file, const void* /*buffer*/, StatusSlot status) {
  status.set(file.end_split(out, Start::shared));
}

}  // namespace belay::abi
