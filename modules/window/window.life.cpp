// Making a window, mapping its parts, and letting it go.
module;
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>
module belay.window.window;
import belay.base.fail;
import belay.base.report;
import belay.collective.collective;
import belay.comm.constructors;
import belay.window.server;

namespace belay::core {

// Keeps a dropped window's memory exposed and served. It waits for this rank's flights, and then for
// every other rank to have done the same.
class Window::Farewell final : public Object, Continuation {
 public:
  Farewell(Window& window, Ref<Context> parting)
      : Continuation(window.engine().ready()),
        channel_(window.channel_),
        parting_(std::move(parting)),
        exposure_(window.exposure_),
        server_(window.server_) {
    retain();
    window.engine().ready().push(*this);
  }

 private:
  void resume() noexcept override {
    if (Flight* flight = channel_->first_flight()) {
      flight->then(*this);  // no request of the user's follows it, since that would own the window
      return;
    }
    if (!barrier_) barrier_ = start_collective(channel_->engine(), *parting_, Collective::barrier());
    barrier_->then(*this);
    if (!waiting()) release();
  }

  Ref<Channel> channel_;
  Ref<Context> parting_;
  Ref<Exposure> exposure_;
  Ref<Object> server_;
  Ref<Request> barrier_;
};

Window::Window(const Communicator& parent, const WindowPlan& plan)
    : Context(ContextId{}, parent.group(), parent.rank()),
      engine_(parent.engine()),
      flavour_(plan.flavour),
      targets_(parent.size()) {
  require_intra(parent);
  const auto on_all_ranks = [&](auto holds) {
    for (Rank rank = 0; rank < size(); ++rank) {
      if (!holds(group().process(rank))) return false;
    }
    return true;
  };
  if (flavour_ == Flavour::shared &&
      !on_all_ranks([&](Process process) { return engine_.shares_host(process); })) {
    fail(ErrorClass::rma_shared,
         "The ranks of {} are on more than one host, so they cannot share memory.\n"
         "Split it first, with MPI_Comm_split_type and MPI_COMM_TYPE_SHARED.",
         parent.describe());
  }
  expose(parent, plan);
  set_id(targets_[0].card.channel);
  channel_ = make<Channel>(engine_, id(), parent);
  courier_.emplace(*channel_);

  const auto near = [&](Process process) { return flavour_ == Flavour::shared || engine_.near(process); };
  locks_shared_ = on_all_ranks([&](Process process) { return size() == 1 || near(process); });
  // A card's atomics are not atomic to the CPU's, so where any rank needs them, all use them.
  provider_atomics_ = !locks_shared_ && flavour_ != Flavour::dynamic;
  for (Rank rank = 0; rank < size(); ++rank)
    targets_[rank].mappable = targets_[rank].card.file_offset >= 0 && near(group().process(rank));
  targets_[rank()].base = exposure_->bytes().data();
  targets_[rank()].locks = &exposure_->locks();
  if (!locks_shared_ || flavour_ == Flavour::dynamic ||
      (targets_[rank()].card.file_offset < 0 && own_part().size > 0))
    server_ = make<Server>(*channel_, *exposure_);
}

// `prepare` completes this rank's card. If it fails, the others hear of that instead of waiting.
template <class Prepare>
void Window::exchange_cards(const Communicator& parent, Card card, Prepare prepare) {
  std::optional<Error> failure;
  try {
    prepare(card);
  } catch (const Error& error) {
    failure = error;
    card.error = static_cast<std::int64_t>(error.error_class());
  }
  std::vector<Card> cards(size());
  run_collective(engine_, parent,
                 Collective::allgather(raw_bytes(&card, sizeof card), raw_bytes(cards.data(), sizeof card)));
  if (failure) throw Error(*failure);
  for (Rank rank = 0; rank < size(); ++rank) {
    if (cards[rank].error != 0)
      fail(static_cast<ErrorClass>(cards[rank].error), "Rank {} could not make its part of the window.\n{}",
           rank, follows_another);
    targets_[rank].card = cards[rank];
  }
}

namespace {

void check_plan(const WindowPlan& plan) {
  if (plan.size < 0) fail(ErrorClass::size, "The size of the window is {}. It must be 0 or more.", plan.size);
  if (plan.unit < 1) fail(ErrorClass::disp, "disp_unit is {}. It must be 1 or more.", plan.unit);
  if (plan.flavour == Flavour::created && plan.base == nullptr && plan.size > 0) {
    fail(ErrorClass::base,
         "base is null, but the window has {} bytes. Pass their address, or use MPI_Win_create_dynamic.",
         plan.size);
  }
}

}  // namespace

void Window::expose(const Communicator& parent, const WindowPlan& plan) {
  Heap& heap = engine_.heap();
  const Card blank{.size = plan.size,
                   .unit = plan.unit,
                   .channel = engine_.new_context_id(),
                   .parting = engine_.new_context_id()};
  const auto describe_exposure = [&](Card& card, std::byte* base, Ref<Object> owner) {
    exposure_ =
        make<Exposure>(heap, std::span(base, plan.size), std::move(owner), flavour_ == Flavour::dynamic);
    card.file_offset = exposure_->file_offset();
    card.file_offset_of_locks = exposure_->file_offset_of_locks();
    card.location = exposure_->location();
  };
  if (flavour_ != Flavour::shared || !plan.contiguous) {
    exchange_cards(parent, blank, [&](Card& card) {
      check_plan(plan);
      if (flavour_ == Flavour::created || flavour_ == Flavour::dynamic)
        return describe_exposure(card, plan.base, plan.owner);
      if (plan.size == 0) return describe_exposure(card, nullptr, nullptr);
      const Ref<Block> block = heap.allocate(plan.size, plan.alignment);
      describe_exposure(card, block->bytes().data(), block);
    });
    return;
  }

  // Rank 0 learns the sizes and allocates for all, and the others map its block whole.
  exchange_cards(parent, blank, [&](Card&) { check_plan(plan); });
  std::vector<Bytes> starts{0};
  for (const Target& target : targets_) {
    Bytes end = 0;
    if (__builtin_add_overflow(starts.back(), target.card.size, &end))
      fail(ErrorClass::no_mem, "The parts of the window add up to more than 2^63 bytes. Check the sizes.");
    starts.push_back(end);
  }
  Ref<Block> block;
  exchange_cards(parent, blank, [&](Card& card) {
    if (rank() != 0) return;
    block = heap.allocate(starts.back(), plan.alignment);
    card.file_offset = block->file_offset(block->bytes().data());
  });
  std::byte* whole = nullptr;
  exchange_cards(parent, blank, [&](Card& card) {
    const Bytes file_offset = targets_[0].card.file_offset;
    whole = block ? block->bytes().data() : map(file_offset, starts.back());
    describe_exposure(card, whole + starts[rank()], block);
    card.file_offset = file_offset + starts[rank()];
  });
  for (Rank rank = 0; rank < size(); ++rank) targets_[rank].base = whole + starts[rank];
}

std::byte* Window::map(Bytes file_offset, Bytes size) {
  const Bytes skipped = file_offset % mapping_unit;
  return mappings_
      .emplace_back(engine_.heap().host()->file(), file_offset - skipped, std::max<Bytes>(skipped + size, 1))
      .as<std::byte>(skipped);
}

std::byte* Window::memory_of(Target& target) {
  if (target.base == nullptr && target.mappable) [[unlikely]]
    target.base = map(target.card.file_offset, target.card.size);
  return target.base;
}

[[clang::always_inline]] Locks& Window::locks_of(Target& target) {
  if (target.locks == nullptr) [[unlikely]]
    target.locks = reinterpret_cast<Locks*>(map(target.card.file_offset_of_locks, sizeof(Locks)));
  return *target.locks;
}

// A context of its own, so that a rank that leaves early is never taken for one in a fence.
Ref<Context> Window::parting() const { return make<Context>(targets_[0].card.parting, group(), rank()); }

void Window::check_freeable() const {
  require_no_epoch();
  if (completions_)
    fail(ErrorClass::rma_sync, "The window is still exposed by MPI_Win_post. Call MPI_Win_wait first.");
}

void Window::free() {
  check_freeable();
  channel_->settle_all();
  engine().wait(*start_collective(engine(), *parting(), Collective::barrier()));
  server_ = nullptr;
  exposure_ = nullptr;
}

Window::~Window() {
  if (exposure_) make<Farewell>(*this, parting());
}

std::string Window::describe() const { return name.empty() ? "the window" : text("the window \"{}\"", name); }

Window::Part Window::own_part() const {
  const Target& own = targets_[rank()];
  return {own.base, own.card.size, own.card.unit};
}

Window::Part Window::shared_part(Rank rank) {
  if (flavour_ == Flavour::dynamic)
    fail(ErrorClass::rma_flavor,
         "A dynamic window has no memory to share. Make one with MPI_Win_allocate_shared.");
  const auto filled =
      std::ranges::find_if(targets_, [](const Target& target) { return target.card.size > 0; });
  Target& target = rank != proc_null ? target_at(rank) : filled != targets_.end() ? *filled : targets_[0];
  std::byte* base = memory_of(target);
  return {base, base != nullptr ? target.card.size : 0, target.card.unit};
}

void Window::attach(std::span<std::byte> bytes) {
  if (flavour_ != Flavour::dynamic)
    fail(ErrorClass::rma_flavor, "Memory can be attached only to a window from MPI_Win_create_dynamic.");
  exposure_->attach(bytes);
}

void Window::detach(const void* base) {
  if (flavour_ != Flavour::dynamic)
    fail(ErrorClass::rma_flavor, "Memory can be detached only from a window from MPI_Win_create_dynamic.");
  exposure_->detach(base);
}

}  // namespace belay::core
