// libmpi_abi's side of support.hpp.
#include "support.hpp"
#include <cstring>
#include <utility>
#include <vector>
import belay.abi.fortran.section;
import belay.message.joined;
import belay.message.persistent;

namespace belay::fortran {
using namespace abi;

constinit Conversion conversions[256];

MPI_Datatype section_type(const char* name, const Descriptor& section, MPI_Count count, MPI_Datatype type) {
  const Guard guard(runtime().lock);
  const auto* element = registry().find<Datatype>(handle_of(type));
  if (element == nullptr || !element->committed() || element->size() == 0 || count <= 0) return nullptr;
  Ref<Datatype> located = Section(section).locate(name, count, *element);
  located->commit();
  return c_handle<MPI_Datatype>(hand_over(std::move(located)));
}

void reject_section(const char* name) {
  fail(ErrorClass::buffer, "{} is an array section with gaps. This call needs contiguous memory.", name);
}

// Only bytes that the call has changed are written back, since the program may meanwhile use any part of
// a section that the call's counts leave out.
class Copies : public Object {
 public:
  void* add(const Descriptor& array) {
    Copy& copy = copies_.emplace_back(Section(array));
    read(copy);
    return copy.working.data();
  }
  void read() {
    for (Copy& copy : copies_) read(copy);
  }
  void write() const {
    for (const Copy& copy : copies_) {
      if (std::memcmp(copy.working.data(), copy.original.data(), copy.working.size()) == 0) continue;
      copy.section.for_each_run([&](std::byte* run, Bytes offset, Bytes size) {
        for (Bytes at = offset; at < offset + size; ++at) {
          if (copy.working[at] != copy.original[at]) run[at - offset] = copy.working[at];
        }
      });
    }
  }

 private:
  struct Copy {
    explicit Copy(Section array) : section(std::move(array)), working(section.size()) {}
    Section section;
    std::vector<std::byte> working, original;
  };

  static void read(Copy& copy) {
    copy.section.for_each_run([&](const std::byte* run, Bytes offset, Bytes size) {
      std::memcpy(&copy.working[offset], run, size);
    });
    copy.original = copy.working;
  }

  std::vector<Copy> copies_;
};

namespace {

Ref<Request> followed_by_writing(Request& request, Copies& copies) {
  struct Writing final : Joined {
    Writing(const Request& request, Copies& copies) : Joined(engine(), request.context()), copies(copies) {}
    void conclude() noexcept override { copies->write(); }
    Ref<Copies> copies;
  };
  auto whole = make<Writing>(request, copies);
  whole->add(request);
  whole->seal();
  return whole;
}

}  // namespace

void* stage(Copies*& copies, const Descriptor& section) {
  const Guard guard(runtime().lock);
  if (copies == nullptr) copies = make<Copies>().detach();
  return copies->add(section);
}

void write_back(Copies* copies, MPI_Request* request) {
  const Guard guard(runtime().lock);
  const auto kept = Ref<Copies>::adopt(copies);
  if (request == nullptr) return copies->write();
  const Ref<Request> inner = registry().get<Request>(handle_of(*request));
  const auto round = [inner, kept] {
    kept->read();
    inner->retire();
    inner->start();
    return followed_by_writing(*inner, *kept);
  };
  Ref<Request> outer = inner->active() ? followed_by_writing(*inner, *kept)
                                       : make_persistent(engine(), *inner->context(), round);
  registry().remove(handle_of(*request));
  *request = c_handle<MPI_Request>(hand_over(std::move(outer)));
}

int count_of(Partners partners, MPI_Comm comm) {
  const Guard guard(runtime().lock);
  const auto* found = registry().find<Communicator>(handle_of(comm));
  if (found == nullptr) return 0;
  if (partners == Partners::peers) return found->peers().size();
  if (!found->topology) return 0;
  return std::ssize(partners == Partners::sources ? found->topology->sources : found->topology->destinations);
}

}  // namespace belay::fortran
