// The two sides of a partitioned transfer.
module;
#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>
module belay.message.partitioned;
import belay.base.fail;
import belay.message.joined;

namespace belay::core {
namespace {

// Smaller partitions travel together, since each message has a fixed cost.
constexpr Bytes smallest_piece = 8 * kib;

// What the sender tells the receiver. The last piece may be shorter.
struct Plan {
  ContextId context{};
  Bytes piece = 1;
  Bytes total = 0;

  [[nodiscard]] int pieces() const { return std::max(1, static_cast<int>((total + piece - 1) / piece)); }
};

class Side : public Partitioned {
 protected:
  Side(Engine& engine, const Context& context, const Data& partition, int partitions, Address peer)
      : Partitioned(engine, &context),
        engine_(engine),
        whole_{partition.base, partition.count * partitions, partition.type},
        type_(*partition.type),
        partitions_(partitions),
        partition_size_(partition.bytes()),
        peer_{peer.rank, peer.tag, Lane::partitioned} {}

  void check(int partition) const {
    if (partition >= 0 && partition < partitions_) return;
    fail(ErrorClass::arg, "There is no partition {}. This request has {}.", partition, partitions_);
  }

  void open_channel() {
    const Context& user = *context();
    channel_ =
        make<Context>(plan_.context, user.group(), user.rank(), user.inter() ? Ref(user.peers()) : nullptr);
  }

  [[nodiscard]] Data piece_of(const Data& whole, int piece) const {
    const Count length = plan_.piece / std::max<Bytes>(whole.type->size(), 1);
    const Count first = std::min(piece * length, whole.count);
    return {displaced(whole.base, first * whole.type->extent()), std::min(length, whole.count - first),
            whole.type};
  }

  Engine& engine_;
  Data whole_;
  Ref<const Datatype> type_;
  int partitions_;
  Bytes partition_size_;
  Address peer_;
  Plan plan_;
  Ref<Context> channel_;
};

class Sending final : public Side {
 public:
  Sending(Engine& engine, const Context& context, const Data& partition, int partitions, Address to)
      : Side(engine, context, partition, partitions, to),
        per_piece_(partition_size_ == 0 ? std::max(partitions, 1)
                                        : (smallest_piece - 1) / partition_size_ + 1) {
    plan_ = {engine.new_context_id(), per_piece_ * std::max<Bytes>(partition_size_, 1), whole_.bytes()};
    open_channel();
    if (const Ref<Request> telling = engine.send(context, raw_bytes(&plan_, sizeof plan_), peer_))
      telling->let_go();
  }

  void mark_ready(int partition) override {
    if (!active()) fail(ErrorClass::request, "The request is not active. Call MPI_Start first.");
    check(partition);
    if (ready_[partition]) fail(ErrorClass::request, "Partition {} is already marked as ready.", partition);
    ready_[partition] = true;
    const auto piece = static_cast<int>(partition / per_piece_);
    if (++ready_in_piece_[piece] == std::min<Count>(per_piece_, partitions_ - piece * per_piece_))
      send(piece);
  }

 private:
  Ref<Request> launch() override {
    ready_.assign(partitions_, false);
    ready_in_piece_.assign(plan_.pieces(), 0);
    unsent_ = plan_.pieces();
    pieces_ = make<Joined>(engine_, context());
    if (partitions_ == 0) send(0);
    return pieces_;
  }

  void send(int piece) {
    pieces_->add(engine_.send(*channel_, piece_of(whole_, piece), {peer_.rank, piece}));
    if (--unsent_ == 0) pieces_->seal();
  }

  Count per_piece_;
  std::vector<bool> ready_;
  std::vector<int> ready_in_piece_;
  int unsent_ = 0;
  Ref<Joined> pieces_;
};

class Receiving final : public Side {
 public:
  Receiving(Engine& engine, const Context& context, const Data& partition, int partitions, Address from)
      : Side(engine, context, partition, partitions, from),
        hearing_(engine.receive(context, raw_bytes(&plan_, sizeof plan_), peer_)) {}
  ~Receiving() override { hearing_->let_go(); }

  bool arrived(int partition) override {
    check(partition);
    if (done()) return true;
    if (pieces_.empty() || !staging_.empty()) return false;
    const auto piece_at = [&](Bytes offset) {
      return pieces_.begin() + std::min(offset / plan_.piece, std::ssize(pieces_));
    };
    if (partition_size_ == 0) return pieces_.front()->done();
    return std::all_of(piece_at(partition * partition_size_),
                       piece_at((partition + 1) * partition_size_ + plan_.piece - 1),
                       [](const Ref<Request>& piece) { return piece->done(); });
  }

 private:
  // Waits for the plan, and then for the pieces.
  struct Round final : Request, core::Continuation {
    explicit Round(Receiving& side)
        : Request(side.context()), core::Continuation(side.engine_.ready()), side(side) {}

    void resume() noexcept override {
      if (side.pieces_.empty()) {
        side.post_pieces();
        for (const Ref<Request>& piece : side.pieces_) piece->then(*this);
        if (waiting()) return;
      }
      status_ = {.source = side.peer_.rank, .tag = side.peer_.tag};
      for (const Ref<Request>& piece : side.pieces_) {
        status_.bytes += piece->status().bytes;
        if (piece->error() != nullptr) set_error(*piece->error());
      }
      if (!side.staging_.empty())
        side.whole_.unpack(0, {side.staging_.data(), static_cast<std::size_t>(status_.bytes)});
      complete();
    }
    [[nodiscard]] std::string describe() const override {
      return text("partitions from rank {} with tag {} on {}", side.peer_.rank, side.peer_.tag,
                  context()->describe());
    }
    Receiving& side;
  };

  Ref<Request> launch() override {
    pieces_.clear();
    const Ref<Round> round = make<Round>(*this);
    hearing_->then(*round);
    if (!round->waiting()) round->resume();
    return round;
  }

  // The sender's pieces may end inside this side's elements.
  void post_pieces() {
    if (!channel_) open_channel();
    const bool aligned = plan_.pieces() == 1 || type_->size() == 0 || plan_.piece % type_->size() == 0;
    if (!aligned) staging_.resize(whole_.bytes());
    const Data room = aligned ? whole_ : raw_bytes(staging_.data(), std::ssize(staging_));
    for (int piece = 0; piece < plan_.pieces(); ++piece) {
      pieces_.push_back(engine_.receive(*channel_, plan_.pieces() == 1 ? room : piece_of(room, piece),
                                        {peer_.rank, piece}));
    }
  }

  Ref<Request> hearing_;
  std::vector<Ref<Request>> pieces_;
  std::vector<std::byte> staging_;
};

}  // namespace

void Partitioned::mark_ready(int /*partition*/) {
  fail(ErrorClass::request, "Only a request from MPI_Psend_init has partitions to mark as ready.");
}

bool Partitioned::arrived(int /*partition*/) {
  fail(ErrorClass::request, "Only a request from MPI_Precv_init has partitions that arrive.");
}

Ref<Request> partitioned_send(Engine& engine, const Context& context, const Data& partition, int partitions,
                              Address to) {
  return make<Sending>(engine, context, partition, partitions, to);
}

Ref<Request> partitioned_receive(Engine& engine, const Context& context, const Data& partition,
                                 int partitions, Address from) {
  return make<Receiving>(engine, context, partition, partitions, from);
}

}  // namespace belay::core
