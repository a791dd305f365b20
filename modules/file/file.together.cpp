// Collective reads and writes. Where the ranks' pieces are small and interleaved, the file is cut into
// sections, which are dealt in turn to some ranks, the aggregators. In each round, an aggregator exchanges
// one section's pieces with the ranks that want them, and moves it in as few system calls as its gaps allow.
// Otherwise each rank goes to the file itself.
module;
#include <algorithm>
#include <coroutine>
#include <cstddef>
#include <exception>
#include <new>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>
module belay.file.file;
import belay.base.fail;
import belay.file.pieces;
import belay.file.verdict;

namespace belay::core {
namespace {

// From this size on, a system call for each piece costs less than passing the data through an aggregator.
constexpr Bytes large_piece = 16 * kib;
// Data that fills less of its span than this has little to merge, and would spend its time on empty rounds.
constexpr Bytes sparsest = 16;

// A rank whose data fills this much of its span reads it all from its host's page cache, gaps included, in
// fewer copies than an exchange would take.
constexpr Bytes sparsest_to_sift = 4;

constexpr Tag list_tag = 0;
constexpr Tag data_tag = 1;
constexpr Tag answer_tag = 2;

// What each rank tells the others first.
struct Intent {
  Range span;
  Bytes size = 0;
  bool wants_merging = false;
  bool alone = false;  // it rules out merging
  Bytes section = 0;   // these two hints are taken from rank 0
  Bytes aggregators = 0;
};

// The offsets to merge, which are empty if that would not pay.
Range worth_merging(std::vector<Intent> intents) {
  if (std::ranges::any_of(intents, &Intent::alone) || std::ranges::none_of(intents, &Intent::wants_merging))
    return {};
  std::erase_if(intents, [](const Intent& intent) { return intent.size == 0; });
  std::ranges::sort(intents, {}, [](const Intent& intent) { return intent.span.first; });
  Range whole{intents.front().span.first, intents.front().span.first};
  Bytes total = 0;
  bool interleaved = false;
  for (const Intent& intent : intents) {
    interleaved |= intent.span.first < whole.end;
    whole.end = std::max(whole.end, intent.span.end);
    total += intent.size;
  }
  return interleaved && total >= whole.size() / sparsest ? whole : Range{};
}

struct Wishes final : Landing {
  Data place(const Room& /*room*/, Bytes size, Signature /*signature*/) override {
    list.resize(size / sizeof(Pieces));
    return raw_bytes(list.data(), size);
  }
  std::vector<Pieces> list;
};

// This rank's business with one aggregator in one round.
struct Errand {
  Range part;
  std::vector<Pieces> list;
  Staging staging;
  std::span<std::byte> bytes;
  Ref<Request> listing;
  Ref<Request> moving;
};

// A coroutine that starts at once, and frees itself.
struct Detached {
  struct promise_type {
    Detached get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };
};

Data raw(std::span<std::byte> bytes) { return raw_bytes(bytes.data(), std::ssize(bytes)); }

}  // namespace

// A file's collective accesses run one after another, so that they can share its context and its tags.
// After a failure of the disk a rank still plays its part, and all hear of it at the end.
class File::Together final : public Request, Continuation {
 public:
  Together(File& file, Transfer transfer, Start start, const Data& data)
      : Request(&file),
        Continuation(file.engine_.ready()),
        file_(file),
        engine_(file.engine_),
        transfer_(transfer),
        memory_(engine_.heap().holder_of(data.base)),
        intents_(file.size()) {
    Intent& own = intents_[file.rank()];
    own = {.alone = true, .section = file.hints_.section, .aggregators = file.hints_.aggregators};
    verdict_.attempt([&] {
      file.require_no_split();
      const View& view = file.view_for(start);
      const Count first = start.pointer == Start::shared ? start.offset : file.claim(transfer, start, data);
      const Range positions = access_.emplace(transfer, view, first, data).positions;
      own.alone = file.atomic_ || !file.hints_.merging || (!positions.empty() && !view.ascending(positions));
      if (positions.empty()) return;
      own.span = view.span_of(positions);
      own.size = positions.size();
      const bool sifts = reading() && engine_.one_host() && own.size >= own.span.size() / sparsest_to_sift;
      own.wants_merging = !sifts && own.size < own.span.size() && view.grain_of(positions).size < large_piece;
    });
  }

  Detached run() {
    const Ref<Together> kept = *this;
    const Ref<Request> turn = make<Request>(nullptr);
    const Ref<Request> earlier = std::exchange(file_.turn_, turn);
    try {
      co_await until(earlier);
      co_await until(start_collective(
          engine_, file_, Collective::allgather(in_place, raw_bytes(intents_.data(), sizeof(Intent)))));
      whole_ = worth_merging(intents_);
      if (whole_.empty()) verdict_.attempt([&] { moved_ = access_->run_alone(*file_.disk_, file_.atomic_); });
      for (Count round = 0; round < rounds(); ++round) {
        send_errands(round);
        const Range offsets = own_section(round);
        if (!offsets.empty()) section_.reset(offsets, transfer_);
        if (!offsets.empty() && reading()) verdict_.attempt([&] { section_.read_from(*file_.disk_); });
        if (has_errand(offsets)) serve_self(errands_[own_aggregator()]);
        // One client at a time bounds the memory. Each has posted all its messages, so none waits for
        // another.
        for (Rank step = 1; step < file_.size(); ++step) {
          const Rank client = (file_.rank() + step) % file_.size();
          if (intents_[client].span.within(offsets).empty()) continue;
          co_await until(engine_.receive(file_, wishes_, {client, list_tag}));
          const auto packed = room_in(packed_, size_of(wishes_->list));
          if (packed.empty()) continue;
          if (reading()) {
            const auto present = packed.first(section_.get(wishes_->list, packed.data()));
            co_await until(engine_.send(file_, raw(present), {client, answer_tag}));
          } else {
            co_await until(engine_.receive(file_, raw(packed), {client, data_tag}));
            section_.put(wishes_->list, packed.data());
          }
        }
        for (Errand& errand : errands_) {
          co_await until(std::move(errand.listing));
          co_await until(errand.moving);
          conclude(errand);
        }
        if (!offsets.empty() && !reading()) verdict_.attempt([&] { section_.write_to(*file_.disk_); });
      }
      verdict_.attempt([&] { status_.bytes = access_->buffer_bytes(moved_); });
      co_await until(start_collective(engine_, file_, verdict_.sharing(file_.rank())));
      verdict_.raise();
    } catch (const Error& error) {
      give_up(error);
    } catch (const std::bad_alloc&) {
      give_up({ErrorClass::no_mem, "There is not enough memory. Lower the hint cb_buffer_size or cb_nodes."});
    }
    turn->complete();
    complete();
  }

  [[nodiscard]] std::string describe() const override {
    return text("the other ranks' part in a collective {} of {}", reading() ? "read" : "write",
                file_.describe());
  }

 private:
  // Awaits a request, which may be null, and raises its error.
  struct Until {
    Together& waiter;
    Ref<Request> request;

    [[nodiscard]] bool await_ready() const { return !request || request->done(); }
    void await_suspend(std::coroutine_handle<> coroutine) const {
      waiter.suspended_ = coroutine;
      request->then(waiter);
    }
    void await_resume() const {
      if (request) request->raise_error();
    }
  };
  Until until(Ref<Request> request) { return {*this, std::move(request)}; }
  void resume() noexcept override { suspended_.resume(); }

  [[nodiscard]] bool reading() const { return transfer_ == Transfer::read; }
  [[nodiscard]] Count aggregators() const { return intents_[0].aggregators; }
  // They are spread evenly over the ranks, and so over the hosts.
  [[nodiscard]] Rank rank_of(Count aggregator) const {
    return static_cast<Rank>(aggregator * (file_.size() / aggregators()));
  }

  // Sections start at multiples of their size, so that no two aggregators share a block of the file system.
  [[nodiscard]] Count sections() const {
    const Bytes size = intents_[0].section;
    return whole_.empty() ? 0 : (whole_.end - 1) / size - whole_.first / size + 1;
  }
  [[nodiscard]] Count rounds() const { return (sections() + aggregators() - 1) / aggregators(); }
  [[nodiscard]] Range section(Count round, Count aggregator) const {
    const Count index = round * aggregators() + aggregator;
    if (index >= sections()) return {};
    const Bytes size = intents_[0].section;
    const Bytes first = (whole_.first / size + index) * size;
    return {std::max(first, whole_.first), first + std::min(size, whole_.end - first)};
  }
  // Which aggregator this rank is, if it is one.
  [[nodiscard]] Count own_aggregator() const { return file_.rank() / (file_.size() / aggregators()); }
  [[nodiscard]] Range own_section(Count round) const {
    const Count aggregator = own_aggregator();
    return aggregator < aggregators() && rank_of(aggregator) == file_.rank() ? section(round, aggregator)
                                                                             : Range{};
  }

  [[nodiscard]] bool has_errand(Range offsets) const {
    return !intents_[file_.rank()].span.within(offsets).empty();
  }

  void send_errands(Count round) {
    errands_.resize(aggregators());
    for (Count aggregator = 0; aggregator < aggregators(); ++aggregator) {
      const Range offsets = section(round, aggregator);
      if (!has_errand(offsets)) continue;
      Errand& errand = errands_[aggregator];
      const Rank rank = rank_of(aggregator);
      errand.part = access_->view->part_in(access_->positions, offsets);
      list_pieces(*access_->view, errand.part, offsets.first, errand.list);
      errand.bytes = access_->bytes_for(errand.part, errand.staging);
      if (rank == file_.rank()) continue;
      errand.listing =
          engine_.send(file_, raw(std::as_writable_bytes(std::span(errand.list))), {rank, list_tag});
      if (errand.part.empty()) continue;
      errand.moving = reading() ? engine_.receive(file_, raw(errand.bytes), {rank, answer_tag})
                                : engine_.send(file_, raw(errand.bytes), {rank, data_tag});
    }
  }

  void serve_self(Errand& errand) {
    if (reading()) {
      errand.bytes = errand.bytes.first(section_.get(errand.list, errand.bytes.data()));
    } else {
      section_.put(errand.list, errand.bytes.data());
    }
  }

  void conclude(Errand& errand) {
    const Ref<Request> moving = std::move(errand.moving);
    const auto bytes = std::exchange(errand.bytes, {});
    if (bytes.empty()) return;
    const auto moved = reading() && moving ? bytes.first(moving->status().bytes) : bytes;
    if (reading()) access_->store(errand.part.first, moved);
    moved_ += std::ssize(moved);
  }

  void give_up(const Error& error) {
    set_error(error);
    for (const Errand& errand : errands_) {
      if (errand.listing) engine_.take_back(*errand.listing);
      if (errand.moving) engine_.take_back(*errand.moving);
    }
  }

  File& file_;
  Engine& engine_;
  Transfer transfer_;
  Ref<Block> memory_;  // in case the buffer is from MPI_Alloc_mem
  std::vector<Intent> intents_;
  std::optional<Access> access_;
  Verdict verdict_;
  Range whole_;
  Bytes moved_ = 0;
  std::vector<Errand> errands_;
  Section section_;
  Ref<Wishes> wishes_ = make<Wishes>();
  Staging packed_;
  std::coroutine_handle<> suspended_;
};

Ref<Request> File::start_access_all(Transfer transfer, Start start, const Data& data) {
  show(transfer, data);
  if (start.pointer == Start::shared) start.offset = claim_in_rank_order(transfer, data);
  const auto together = make<Together>(*this, transfer, start, data);
  together->run();
  return together;
}

}  // namespace belay::core
