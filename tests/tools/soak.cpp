// soak SEED STEPS: the ranks of the jobs in soak.py. Each thread draws the same steps as its twins on the
// other ranks, and checks every word that it gets.
#include <mpi.h>
#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <random>
#include <span>
#include <string>
#include <thread>
#include <vector>

namespace {

using Word = std::uint64_t;
constexpr int most_threads = 3;
constexpr int wrong_data = 99;

// Words from malloc or from MPI_Alloc_mem, which travel in different ways.
struct Buffer {
  Buffer(int count, bool registered) : registered(registered), plain(registered ? 0 : count), words(plain) {
    if (!registered) return;
    Word* start = nullptr;
    MPI_Alloc_mem(count * MPI_Aint{sizeof(Word)}, MPI_INFO_NULL, &start);
    words = {start, static_cast<std::size_t>(count)};
  }
  Buffer(const Buffer&) = delete;
  ~Buffer() {
    if (registered) MPI_Free_mem(words.data());
  }

  bool registered;
  std::vector<Word> plain;
  std::span<Word> words;
};

class Worker {
 public:
  Worker(unsigned seed, int thread, MPI_Comm whole)
      : seed_(seed), thread_(thread), whole_(whole), random_(seed * most_threads + thread) {
    MPI_Comm_dup(whole_, &comm_);
  }

  void run(long steps) {
    constexpr std::array kinds{&Worker::exchange,  &Worker::exchange, &Worker::strided,
                               &Worker::burst,     &Worker::reduce,   &Worker::shuffle,
                               &Worker::broadcast, &Worker::window,   &Worker::regroup};
    for (step_ = 0; step_ < steps; ++step_) {
      MPI_Comm_rank(comm_, &rank_);
      MPI_Comm_size(comm_, &size_);
      const int distance = below(64) % size_;
      to_ = (rank_ + distance) % size_;
      from_ = (rank_ + size_ - distance) % size_;
      (this->*kinds[below(kinds.size())])();
    }
    MPI_Comm_free(&comm_);
    MPI_Comm_free(&whole_);
  }

 private:
  int below(std::size_t limit) { return static_cast<int>(random_() % limit); }
  // Each power of two is as likely as the next.
  int length(int bits = 18) { return below(std::size_t{1} << below(bits)); }
  // Ranks draw alike, but need not choose alike.
  bool own_coin() { return (random_() >> rank_ % 32 & 1) != 0; }

  [[nodiscard]] Word word(int source, std::size_t index) const {
    return (((Word{seed_} * most_threads + thread_) * 1000003 + step_) * 1009 + source) * 0x9e3779b97f4a7c15 +
           index * 0xbf58476d1ce4e5b9;
  }
  void fill(std::span<Word> words, int source, std::size_t first = 0) const {
    for (Word& each : words) each = word(source, first++);
  }
  void expect(bool right, const char* what) const {
    if (right) return;
    std::fprintf(stderr, "soak: wrong %s: seed %u, thread %d, step %ld\n", what, seed_, thread_, step_);
    MPI_Abort(MPI_COMM_WORLD, wrong_data);
  }
  void check(std::span<const Word> words, int source, const char* what, std::size_t first = 0) const {
    for (const Word each : words) expect(each == word(source, first++), what);
  }

  void exchange() {
    const int count = length();
    const Buffer out(count, own_coin()), in(count, own_coin());
    fill(out.words, rank_);
    std::array<MPI_Request, 2> requests{};
    (own_coin() ? MPI_Isend : MPI_Issend)(out.words.data(), count, MPI_UINT64_T, to_, tag(), comm_,
                                          &requests[0]);
    MPI_Irecv(in.words.data(), count, MPI_UINT64_T, own_coin() ? from_ : MPI_ANY_SOURCE, tag(), comm_,
              &requests[1]);
    if (own_coin()) MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
    for (int done = 0; done == 0;) MPI_Testall(2, requests.data(), &done, MPI_STATUSES_IGNORE);
    check(in.words, from_, "message");
  }

  // The datatype is freed while it is in use.
  void strided() {
    const int count = length(15), stride = 2 + below(3);
    std::vector<Word> out(count), in(std::size_t{1} * count * stride);
    fill(out, rank_);
    MPI_Datatype type;
    MPI_Type_vector(count, 1, stride, MPI_UINT64_T, &type);
    MPI_Type_commit(&type);
    MPI_Request request;
    MPI_Irecv(in.data(), 1, type, from_, tag(), comm_, &request);
    MPI_Type_free(&type);
    MPI_Send(out.data(), count, MPI_UINT64_T, to_, tag(), comm_);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (std::size_t index = 0; index < in.size(); ++index) {
      expect(in[index] == (index % stride == 0 ? word(from_, index / stride) : 0), "strided message");
    }
  }

  // Unexpected messages of many sizes must keep their order.
  void burst() {
    std::vector<int> counts(1 + below(40));
    std::size_t total = 0;
    for (int& count : counts) total += count = length(14);
    std::vector<Word> out(total), in(total);
    fill(out, rank_);
    std::vector<MPI_Request> requests(counts.size());
    for (std::size_t index = 0, first = 0; index < counts.size(); first += counts[index++]) {
      MPI_Isend(out.data() + first, counts[index], MPI_UINT64_T, to_, tag(), comm_, &requests[index]);
    }
    for (std::size_t index = 0, first = 0; index < counts.size(); first += counts[index++]) {
      MPI_Message message;
      MPI_Mprobe(from_, MPI_ANY_TAG, comm_, &message, MPI_STATUS_IGNORE);
      MPI_Mrecv(in.data() + first, counts[index], MPI_UINT64_T, &message, MPI_STATUS_IGNORE);
    }
    MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
    check(in, from_, "burst");
  }

  void reduce() {
    const int count = length(17);
    const Buffer sums(count, own_coin());
    fill(sums.words, rank_);
    MPI_Allreduce(MPI_IN_PLACE, sums.words.data(), count, MPI_UINT64_T, MPI_SUM, comm_);
    for (int index = 0; index < count; ++index) {
      Word sum = 0;
      for (int rank = 0; rank < size_; ++rank) sum += word(rank, index);
      expect(sums.words[index] == sum, "sum");
    }
  }

  void shuffle() {
    const int count = length(14);
    const std::size_t block = count;
    std::vector<Word> out(block * size_), in(out.size());
    fill(out, rank_);
    MPI_Alltoall(out.data(), count, MPI_UINT64_T, in.data(), count, MPI_UINT64_T, comm_);
    for (int rank = 0; rank < size_; ++rank)
      check(std::span(in).subspan(rank * block, block), rank, "all-to-all", rank_ * block);
  }

  // Its communicator is freed while it is in use, and other traffic passes it.
  void broadcast() {
    const int count = length(), root = below(64) % size_;
    const Buffer data(count, own_coin());
    if (rank_ == root) fill(data.words, root);
    MPI_Comm twin;
    MPI_Comm_dup(comm_, &twin);
    MPI_Request request;
    MPI_Ibcast(data.words.data(), count, MPI_UINT64_T, root, twin, &request);
    MPI_Comm_free(&twin);
    exchange();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    check(data.words, root, "broadcast");
  }

  // A counter follows the data.
  void window() {
    const int count = length(16);
    const Buffer exposed(count + 1, own_coin());
    std::vector<Word> local(count);
    fill(local, rank_);
    exposed.words[count] = 0;
    MPI_Win window;
    MPI_Win_create(exposed.words.data(), static_cast<MPI_Aint>(exposed.words.size_bytes()), sizeof(Word),
                   MPI_INFO_NULL, comm_, &window);
    MPI_Win_fence(0, window);
    MPI_Put(local.data(), count, MPI_UINT64_T, to_, 0, count, MPI_UINT64_T, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    check(exposed.words.first(count), from_, "put");

    const Word one = 1;
    Word ticket = 0;
    std::ranges::fill(local, 0);
    MPI_Win_lock_all(0, window);
    MPI_Get(local.data(), count, MPI_UINT64_T, to_, 0, count, MPI_UINT64_T, window);
    MPI_Fetch_and_op(&one, &ticket, MPI_UINT64_T, 0, count, MPI_SUM, window);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    check(local, rank_, "get");
    expect(ticket < Word(size_) && exposed.words[count] == Word(rank_ == 0 ? size_ : 0), "counter");
  }

  // The next steps are among other ranks, in another order.
  void regroup() {
    int rank = 0;
    MPI_Comm_rank(whole_, &rank);
    const int colours = 1 + below(2), salt = below(1000);
    MPI_Comm_free(&comm_);
    MPI_Comm_split(whole_, (rank * salt >> 3) % colours, rank * salt % 7, &comm_);
  }

  [[nodiscard]] int tag() const { return static_cast<int>(step_ % 1000000); }

  unsigned seed_;
  int thread_;
  MPI_Comm whole_;
  MPI_Comm comm_ = MPI_COMM_NULL;
  std::mt19937_64 random_;
  long step_ = 0;
  int rank_ = 0;
  int size_ = 0;
  int to_ = 0;
  int from_ = 0;
};

}  // namespace

int main(int count, char** words) {
  int provided = 0;
  MPI_Init_thread(&count, &words, MPI_THREAD_MULTIPLE, &provided);
  const auto seed = static_cast<unsigned>(std::stoul(words[1]));
  const long steps = std::stol(words[2]);
  {
    // The main thread is one of them, so a job of one thread takes the paths that such programs do.
    std::vector<std::jthread> threads;
    for (int thread = static_cast<int>(seed % most_threads); thread >= 0; --thread) {
      MPI_Comm whole;
      MPI_Comm_dup(MPI_COMM_WORLD, &whole);
      const auto work = [=] { Worker(seed, thread, whole).run(steps); };
      thread > 0 ? void(threads.emplace_back(work)) : work();
    }
  }
  return MPI_Finalize();
}
