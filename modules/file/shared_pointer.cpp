// The file pointer that a group shares. It lives on rank 0. The others reach it through shared memory if
// all can, and otherwise ask rank 0, which answers from any call that makes progress.
module;
#include <atomic>
#include <cstddef>
#include <utility>
export module belay.file.shared_pointer;
export import belay.message.engine;
import belay.base.mapping;
import belay.collective.collective;

export namespace belay::core {

class SharedPointer final : public Context, Continuation {
 public:
  // What rank 0 tells the others.
  struct Card {
    ContextId id{};
    Bytes heap_offset = -1;  // negative if they must ask
  };

  // Only rank 0's `value` counts. Then every rank calls connect() with the card of rank 0.
  SharedPointer(Engine& engine, const Context& members, Count value);
  [[nodiscard]] Card card() const;
  void connect(Card card);

  // Gives the old value.
  Count add(Count etypes);
  // For rank 0.
  void set(Count value) { std::atomic_ref(*value_).store(value); }

  // The pointer lasts until one of these. The first is for a rank that knows that all have finished with it.
  // The second waits for nothing, and keeps it until every rank has called that.
  void close();
  void leave();

 private:
  void listen();
  void resume() noexcept override;

  Engine& engine_;
  Ref<Block> block_;
  Mapping mapping_;
  Count* value_ = nullptr;  // null for a rank that must ask
  Count question_ = 0;
  Ref<Request> listening_;
};

}  // namespace belay::core

namespace belay::core {
namespace {

constexpr Tag question_tag = 0;
constexpr Tag answer_tag = 1;

Data raw(Count& value) { return raw_bytes(&value, sizeof value); }

}  // namespace

SharedPointer::SharedPointer(Engine& engine, const Context& members, Count value)
    : Context(engine.new_context_id(), members.group(), members.rank()),
      Continuation(engine.ready()),
      engine_(engine) {
  if (rank() != 0) return;
  block_ = engine.heap().allocate(sizeof value, cache_line);
  value_ = reinterpret_cast<Count*>(block_->bytes().data());
  set(value);
}

SharedPointer::Card SharedPointer::card() const {
  bool mappable = static_cast<bool>(block_);
  for (Rank member = 0; mappable && member < size(); ++member)
    mappable = engine_.near(group().process(member));
  return {id(), mappable ? block_->file_offset(block_->bytes().data()) : -1};
}

void SharedPointer::connect(Card card) {
  set_id(card.id);
  if (card.heap_offset < 0 && rank() == 0) listen();
  if (card.heap_offset < 0 || rank() == 0) return;
  const Bytes skipped = card.heap_offset % mapping_unit;
  mapping_ =
      Mapping(engine_.heap().host()->file(), card.heap_offset - skipped, skipped + Bytes{sizeof(Count)});
  value_ = mapping_.as<Count>(skipped);
}

// Answers come in the order of the questions, so threads that ask at once each get their own.
Count SharedPointer::add(Count etypes) {
  if (value_ != nullptr) {
    engine_.poll_now_and_then();
    return std::atomic_ref(*value_).fetch_add(etypes);
  }
  Count old = 0;
  const Ref<Request> answer = engine_.receive(*this, raw(old), {0, answer_tag});
  const Ref<Request> question = engine_.send(*this, raw(etypes), {0, question_tag});
  engine_.wait(*answer);
  if (question) engine_.wait(*question);
  return old;
}

void SharedPointer::listen() {
  listening_ = engine_.receive(*this, raw(question_), {.tag = question_tag});
  listening_->then(*this);
  if (!waiting()) engine_.ready().push(*this);
}

void SharedPointer::resume() noexcept {
  Count old = std::atomic_ref(*value_).fetch_add(question_);
  if (const Ref<Request> answer = engine_.send(*this, raw(old), {listening_->status().source, answer_tag}))
    answer->let_go();
  listen();
}

void SharedPointer::close() {
  if (const Ref<Request> listening = std::move(listening_)) {
    listening->forget_continuation();
    listening->cancel();
  }
}

void SharedPointer::leave() {
  struct Parting final : Object, Continuation {
    explicit Parting(SharedPointer& pointer)
        : Continuation(pointer.engine_.ready()),
          pointer(pointer),
          barrier(start_collective(pointer.engine_, pointer, Collective::barrier())) {}
    void resume() noexcept override {
      pointer->close();
      release();
    }
    Ref<SharedPointer> pointer;
    Ref<Request> barrier;
  };
  Parting* parting = make<Parting>(*this).detach();
  parting->barrier->then(*parting);
  if (!parting->waiting()) parting->resume();
}

}  // namespace belay::core
