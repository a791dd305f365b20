// What calls share: reporting errors, sizing on arrival, and taking buffers back.
module;
#include <cstddef>
#include <exception>
#include <source_location>
#include <string>
#include <utility>
module belay.api.boundary;

namespace belay::core {
namespace {

// The engine's check goes by widths and lets characters match anything. C++ can afford an exact one.
bool same_scalars(Signature sent, Signature expected) {
  const TypeFacts* from = find_facts(static_cast<Predefined>(sent));
  const TypeFacts* to = find_facts(static_cast<Predefined>(expected));
  const auto is = [](const TypeFacts* facts, Predefined id) { return facts != nullptr && facts->id == id; };
  if (is(from, Predefined::byte) || is(to, Predefined::byte)) return true;
  if (is(from, Predefined::packed) || is(to, Predefined::packed)) return false;
  if (from == nullptr || to == nullptr) return from != nullptr && from->family == Family::pair;
  const auto alike = [&](Family family) { return (from->family == family) == (to->family == family); };
  return from->encoding == to->encoding && from->width == to->width && alike(Family::complex) &&
         alike(Family::logical) && alike(Family::text);
}

Data resized(const detail::Destination& destination, std::size_t count) {
  try {
    return data_of(destination.resize(destination.object, count));
  } catch (const std::exception& exception) {
    fail(ErrorClass::no_mem, "Could not make room for {} elements: {}.", count, exception.what());
  }
}

// Its subject is a Destination that can be resized, or null for one whose size is fixed.
class Filling final : public Landing {
 public:
  Data place(const Room& room, Bytes size, Signature signature) override {
    if (room.subject == nullptr) {
      if (size != room.data.bytes() || !suits(room.data, size, signature))
        refuse(size, signature, "", room.data);
      return room.data;
    }
    const Data element{nullptr, 1, room.data.type};
    if (size % element.bytes() != 0 || !suits(room.data, size, signature))
      refuse(size, signature, "a multiple of ", element);
    return resized(*static_cast<const detail::Destination*>(room.subject), size / element.bytes());
  }

 private:
  static bool suits(const Data& room, Bytes size, Signature signature) {
    return signature == room.signature() || size == 0 || !runtime().running_engine().settings().type_check ||
           same_scalars(signature, room.signature());
  }

  [[noreturn, gnu::cold]] static void refuse(Bytes size, Signature signature, const char* several,
                                             const Data& expected) {
    fail(ErrorClass::type,
         "The message holds {}, but this receive expects {}{}.\nUse the same type on both sides, and receive "
         "into a container if the length varies.",
         describe(signature, size), several, describe(expected.signature(), expected.bytes()));
  }
};

// It has no state, and is never destroyed, like the runtime.
Filling& filling = *new Filling;

}  // namespace

void raise_at(const Error& error, std::source_location where) {
  if (error.where().line() != 0) throw error;  // from a call inside the user's callback
  const Engine* engine = runtime().engine();
  throw Error(error.error_class(), error.what(), engine != nullptr ? world_rank(engine->place().self) : -1,
              where);
}

void end_job(const char* call) {
  const Guard guard(runtime().lock);
  try {
    throw;
  } catch (const Error& error) {
    const std::source_location& where = error.where();
    const std::string place =
        where.line() == 0 ? std::string(call) : text("{}:{}", where.file_name(), where.line());
    runtime().die(place, name_of(error.error_class()), error.what(), static_cast<int>(error.error_class()));
  } catch (const std::exception& exception) {
    runtime().die(call, "uncaught exception", exception.what(), 1);
  } catch (...) {
    runtime().die(call, "uncaught exception", "It is not a std::exception, so it has no message.", 1);
  }
}

void reject_empty() {
  fail(ErrorClass::arg,
       "This object has been moved from, released or closed. Use the one that took its place.");
}

void reject_rank(const Communicator& comm, Rank rank) {
  fail(ErrorClass::rank, "There is no rank {} in {}. Its ranks are 0 to {}.", rank, comm.describe(),
       comm.size() - 1);
}

Data resize(const detail::Destination& destination, Bytes size) {
  return resized(destination, size / object_at<Datatype>(destination.room.type).size());
}

[[clang::always_inline]] Ref<Request> receive_into(const detail::Destination& destination, Engine& engine,
                                                   const Context& context, Address from) {
  return engine.receive(context, Ref<Landing>(filling), from,
                        {data_of(destination.room), destination.resize != nullptr ? &destination : nullptr});
}

void take_back(Request* request) {
  if (request == nullptr || request->done()) return;
  if (Engine* engine = runtime().engine()) {
    engine->take_back(*request);
  } else {
    request->let_go();  // sessions may have kept the engine, out of use, until the process exits
  }
}

}  // namespace belay::core
