// Windows under --check: each call tells the window's audit what it does.
module;
#include <mpi.h>
#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <utility>
#include <vector>
export module belay.abi.checked.windows;
import belay.abi;
import belay.abi.windows;
import belay.message.joined;
import belay.window.audit;

namespace belay::abi::checked {
using namespace core;

Audit& audit_of(Window& window) { return Audit::of(checker(), window); }

// An access, in either of its forms.
struct Access {
  Window& window;
  Place place;
  Use use;
  std::vector<Lent> buffers;
  std::function<void(Joined*)> perform;

  void run() const { audit_of(window).access(place, use, buffers, Audit::Until::epoch, perform); }

  // Its request or its epoch may give the buffers back, whichever ends first, so they are not watched.
  [[nodiscard]] Ref<Request> start() const {
    return requested(window, [&](Joined* whole) {
      audit_of(window).access(place, use, buffers, Audit::Until::call, [&](Joined*) { perform(whole); });
    });
  }
};

Access putting(const Data& origin, const Place& place, Window& window) {
  return {window, place, Use::write, {{origin, Use::read}}, [=, &window](Joined* whole) {
            window.put(origin, place, whole);
          }};
}

Access getting(const Data& origin, const Place& place, Window& window) {
  return {window, place, Use::read, {{origin, Use::write}}, [=, &window](Joined* whole) {
            window.get(origin, place, whole);
          }};
}

Access updating(const Update& update, const Place& place, Window& window) {
  std::vector<Lent> buffers;
  if (update.changes()) buffers.emplace_back(update.operand, Use::read);
  if (update.fetches()) buffers.emplace_back(update.result, Use::write);
  return {window, place, update.changes() ? Use::update : Use::fetch, std::move(buffers),
          [=, &window](Joined* whole) { window.update(update, place, whole); }};
}

}  // namespace belay::abi::checked

export namespace belay::abi::checked {

Ref<Window> win_create(void* base, Bytes size, Bytes unit, const Info& hints, const Communicator& comm) {
  if (base != nullptr && size > 0) checker().inspect({{{raw_bytes(base, size), Use::write}}});
  Ref<Window> window = abi::win_create(base, size, unit, hints, comm);
  audit_of(*window).expose({static_cast<std::byte*>(base), static_cast<std::size_t>(size)});
  return window;
}
void win_attach(Window& window, void* base, Bytes size) {
  if (base != nullptr && size > 0) checker().inspect({{{raw_bytes(base, size), Use::write}}});
  abi::win_attach(window, base, size);
  audit_of(window).expose({static_cast<std::byte*>(base), static_cast<std::size_t>(size)});
}
void win_detach(Window& window, const void* base) {
  abi::win_detach(window, base);
  audit_of(window).withdraw(base);
}
void win_free(Held<Window> held) {
  const Ref<Window> window = held.freeable();
  audit_of(*window).require_no_fence_epoch();
  window->check_freeable();
  window->audit = nullptr;  // now, since delete callbacks may free the window's memory
  abi::win_free(held);
}

void put(const Data& origin, Rank rank, Bytes displacement, Count count, const Datatype& type,
         Window& window) {
  putting(origin, {rank, displacement, count, &type}, window).run();
}
void get(const Data& origin, Rank rank, Bytes displacement, Count count, const Datatype& type,
         Window& window) {
  getting(origin, {rank, displacement, count, &type}, window).run();
}
void accumulate(const Data& origin, Rank rank, Bytes displacement, Count count, const Datatype& type,
                const Reduction& op, Window& window) {
  updating({&op, origin}, {rank, displacement, count, &type}, window).run();
}
void get_accumulate(const UncheckedData& origin, const Data& result, Rank rank, Bytes displacement,
                    Count count, const Datatype& type, const Reduction& op, Window& window) {
  updating(fetching(origin, result, op), {rank, displacement, count, &type}, window).run();
}
void fetch_and_op(const void* origin, void* result, const Datatype& type, Rank rank, Bytes displacement,
                  const Reduction& op, Window& window) {
  if (rank != proc_null)
    updating(fetching_one(origin, result, type, op), {rank, displacement, 1, &type}, window).run();
}
void compare_and_swap(const void* origin, const void* expected, void* result, const Datatype& type, Rank rank,
                      Bytes displacement, Window& window) {
  if (rank != proc_null)
    updating(swapping(origin, expected, result, type), {rank, displacement, 1, &type}, window).run();
}

Ref<Request> rput(const Data& origin, Rank rank, Bytes displacement, Count count, const Datatype& type,
                  Window& window) {
  return putting(origin, {rank, displacement, count, &type}, window).start();
}
Ref<Request> rget(const Data& origin, Rank rank, Bytes displacement, Count count, const Datatype& type,
                  Window& window) {
  return getting(origin, {rank, displacement, count, &type}, window).start();
}
Ref<Request> raccumulate(const Data& origin, Rank rank, Bytes displacement, Count count, const Datatype& type,
                         const Reduction& op, Window& window) {
  return updating({&op, origin}, {rank, displacement, count, &type}, window).start();
}
Ref<Request> rget_accumulate(const UncheckedData& origin, const Data& result, Rank rank, Bytes displacement,
                             Count count, const Datatype& type, const Reduction& op, Window& window) {
  return updating(fetching(origin, result, op), {rank, displacement, count, &type}, window).start();
}

void win_fence(int assertions, Window& window) {
  audit_of(window).fence({.none_before = asserts(assertions, MPI_MODE_NOPRECEDE),
                          .none_after = asserts(assertions, MPI_MODE_NOSUCCEED),
                          .no_puts = asserts(assertions, MPI_MODE_NOPUT)});
}

void win_post(const Group& origins, int assertions, Window& window) {
  abi::win_post(origins, assertions, window);
  audit_of(window).posted(origins, asserts(assertions, MPI_MODE_NOPUT));
}
void win_start(const Group& targets, int assertions, Window& window) {
  audit_of(window).require_no_fence_epoch();
  abi::win_start(targets, assertions, window);
  audit_of(window).started(targets);
}
void win_complete(Window& window) { audit_of(window).complete(); }
void win_wait(Window& window) {
  window.wait();
  audit_of(window).waited();
}
bool win_test(Window& window) {
  const bool ended = window.test();
  if (ended) audit_of(window).waited();
  return ended;
}

void win_lock(int type, Rank rank, int assertions, Window& window) {
  audit_of(window).require_no_fence_epoch();
  abi::win_lock(type, rank, assertions, window);
}
void win_lock_all(int assertions, Window& window) {
  audit_of(window).require_no_fence_epoch();
  abi::win_lock_all(assertions, window);
}
void win_unlock(Rank rank, Window& window) {
  audit_of(window).settle(rank, false, [&] { window.unlock(rank); });
}
void win_unlock_all(Window& window) {
  audit_of(window).settle(std::nullopt, false, [&] { window.unlock_all(); });
}
void win_flush(Rank rank, Window& window) {
  audit_of(window).settle(rank, false, [&] { window.flush(rank); });
}
void win_flush_all(Window& window) {
  audit_of(window).settle(std::nullopt, false, [&] { window.flush_all(); });
}
void win_flush_local(Rank rank, Window& window) {
  audit_of(window).settle(rank, true, [&] { window.flush(rank); });
}
void win_flush_local_all(Window& window) {
  audit_of(window).settle(std::nullopt, true, [&] { window.flush_all(); });
}

}  // namespace belay::abi::checked
