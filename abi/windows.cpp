// One-sided communication.
module;
#include <mpi.h>
#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <string_view>
#include <tuple>
#include <utility>
export module belay.abi.windows;
export import belay.abi.keyvals;
export import belay.window.window;
import belay.abi.errors;
import belay.abi.memory;
import belay.window.hints;

namespace belay::abi {

Ref<Window> open_window(const Communicator& comm, const Info& hints, const WindowPlan& plan) {
  auto window = make<Window>(comm, plan);
  take_hints(*window, hints);
  return window;
}

using Allocation = std::tuple<void*, Ref<Window>>;

Allocation allocate(Flavour flavour, Bytes size, Bytes unit, const Info& hints, const Communicator& comm) {
  const Ref<Window> window =
      open_window(comm, hints,
                  {.flavour = flavour,
                   .size = size,
                   .unit = unit,
                   .alignment = alignment_in(hints),
                   .contiguous = hints.size() == 0 || hints.get("alloc_shared_noncontig") != "true"});
  return {window->own_part().base, window};
}

// Gives whether `assertions` has `wanted`.
export bool asserts(int assertions, int wanted) {
  constexpr int known =
      MPI_MODE_NOCHECK | MPI_MODE_NOPRECEDE | MPI_MODE_NOPUT | MPI_MODE_NOSTORE | MPI_MODE_NOSUCCEED;
  if ((assertions & ~known) != 0)
    fail(ErrorClass::assertion, "assert is {}. It must be 0, or MPI_MODE_NO* flags joined with |.",
         assertions);
  return (assertions & wanted) != 0;
}

// `access` is given the request.
export template <class Access>
Ref<Request> requested(Window& window, Access access) {
  return join(window.engine(), &window, access);
}

export Update fetching(const UncheckedData& operand, const Data& result, const Reduction& op) {
  return {&op, op.id() == Operator::no_op ? Data{} : operand.checked(), result};
}

export [[clang::always_inline]] Update fetching_one(const void* origin, void* result, const Datatype& type,
                                                    const Reduction& op) {
  const Data operand = op.id() == Operator::no_op ? Data{} : checked_data("origin_addr", origin, 1, type);
  return {&op, operand, checked_data("result_addr", result, 1, type)};
}

export Update swapping(const void* origin, const void* expected, void* result, const Datatype& type) {
  return {&predefined_reduction(Operator::replace), checked_data("origin_addr", origin, 1, type),
          checked_data("result_addr", result, 1, type), checked_data("compare_addr", expected, 1, type).base};
}

// Users keep their addresses.
struct PredefinedAttributes : Object {
  std::array<Attribute, MPI_WIN_MODEL - MPI_WIN_BASE + 1> values;
};

}  // namespace belay::abi

export namespace belay::abi {

namespace kind {
using win = HandleOf<Window>;
}

// Making and freeing

Ref<Window> win_create(void* base, Bytes size, Bytes unit, const Info& hints, const Communicator& comm) {
  return open_window(
      comm, hints,
      {.flavour = Flavour::created, .size = size, .unit = unit, .base = static_cast<std::byte*>(base)});
}
Ref<Window> win_create_dynamic(const Info& hints, const Communicator& comm) {
  return open_window(comm, hints, {.flavour = Flavour::dynamic});
}
Allocation win_allocate(Bytes size, Bytes unit, const Info& hints, const Communicator& comm) {
  return allocate(Flavour::allocated, size, unit, hints, comm);
}
Allocation win_allocate_shared(Bytes size, Bytes unit, const Info& hints, const Communicator& comm) {
  return allocate(Flavour::shared, size, unit, hints, comm);
}

// Delete callbacks may still use the window. If one fails, or an epoch is open, the handle stays.
void win_free(Held<Window> held) {
  const Ref<Window> window = held.freeable();
  window->check_freeable();
  Attributes(*window).clear();
  window->free();
  held.release();
}

void win_attach(Window& window, void* base, Bytes size) {
  if (size < 0) reject_negative(ErrorClass::size, "size", size);
  if (size > 0) require("base", base);
  window.attach({static_cast<std::byte*>(base), static_cast<std::size_t>(size)});
}
void win_detach(Window& window, const void* base) { window.detach(base); }

// Asking about one

std::tuple<Bytes, Bytes, void*> win_shared_query(Window& window, Rank rank) {
  const Window::Part part = window.shared_part(rank);
  return {part.size, part.unit, part.base};
}

Ref<Group> win_get_group(const Window& window) { return make<Group>(window.group()); }
Ref<Info> win_get_info(const Window& window) { return hints_in_use(window); }
void win_set_info(Window& window, const Info& hints) { take_hints(window, hints); }
std::string_view win_get_name(Unchecked<Window> window) {
  return window.is_null() ? std::string_view("MPI_WIN_NULL") : window.get().name;
}
void win_set_name(Window& window, std::string_view name) { window.name = kept_name(name); }

const Errhandler& win_get_errhandler(const Window& window) { return window.errhandler(); }
void win_set_errhandler(Window& window, const Errhandler& handler) {
  window.set_errhandler(handler.suited_to(Kind::window));
}
void win_call_errhandler(const Window& window, int code) {
  call_errhandler("MPI_Win_call_errhandler", window, code);
}

const Attribute* find_window_attribute(Window& window, int key) {
  if (key < MPI_WIN_BASE || key > MPI_WIN_MODEL) return find_attribute(window, key);
  if (!window.predefined_attributes) {
    const Window::Part own = window.own_part();
    auto made = make<PredefinedAttributes>();
    made->values = {from_c(own.base),
                    {own.unit, Attribute::Form::integer},
                    {own.size, Attribute::Form::address_sized_integer},
                    {static_cast<int>(window.flavour()), Attribute::Form::integer},
                    {MPI_WIN_UNIFIED, Attribute::Form::integer}};
    window.predefined_attributes = std::move(made);
  }
  return &static_cast<PredefinedAttributes&>(*window.predefined_attributes).values[key - MPI_WIN_BASE];
}

int win_create_keyval(MPI_Win_copy_attr_function* copy, MPI_Win_delete_attr_function* erase, void* state) {
  return NumberedKeyval::publish(make<CKeyval<Window, MPI_Win>>(copy, erase, state));
}
int win_free_keyval(int key) { return free_keyval(key, Kind::window); }
Found win_get_attr(Window& window, int key) { return found_by_c(find_window_attribute(window, key)); }
void win_set_attr(const Window& window, int key, void* value) { set_attribute(window, key, from_c(value)); }
void win_delete_attr(const Window& window, int key) { delete_attribute(window, key); }

// Accesses

[[clang::always_inline]] void put(const Data& origin, Rank rank, Bytes displacement, Count count,
                                  const Datatype& type, Window& window) {
  window.put(origin, {rank, displacement, count, &type});
}
[[clang::always_inline]] void get(const Data& origin, Rank rank, Bytes displacement, Count count,
                                  const Datatype& type, Window& window) {
  window.get(origin, {rank, displacement, count, &type});
}
[[clang::always_inline]] void accumulate(const Data& origin, Rank rank, Bytes displacement, Count count,
                                         const Datatype& type, const Reduction& op, Window& window) {
  window.update({&op, origin}, {rank, displacement, count, &type});
}
void get_accumulate(const UncheckedData& origin, const Data& result, Rank rank, Bytes displacement,
                    Count count, const Datatype& type, const Reduction& op, Window& window) {
  window.update(fetching(origin, result, op), {rank, displacement, count, &type});
}

[[clang::always_inline]] void fetch_and_op(const void* origin, void* result, const Datatype& type, Rank rank,
                                           Bytes displacement, const Reduction& op, Window& window) {
  if (rank == proc_null) return;
  window.update(fetching_one(origin, result, type, op), {rank, displacement, 1, &type});
}

void compare_and_swap(const void* origin, const void* expected, void* result, const Datatype& type, Rank rank,
                      Bytes displacement, Window& window) {
  if (rank == proc_null) return;
  window.update(swapping(origin, expected, result, type), {rank, displacement, 1, &type});
}

Ref<Request> rput(const Data& origin, Rank rank, Bytes displacement, Count count, const Datatype& type,
                  Window& window) {
  return requested(window,
                   [&](Joined* whole) { window.put(origin, {rank, displacement, count, &type}, whole); });
}
Ref<Request> rget(const Data& origin, Rank rank, Bytes displacement, Count count, const Datatype& type,
                  Window& window) {
  return requested(window,
                   [&](Joined* whole) { window.get(origin, {rank, displacement, count, &type}, whole); });
}
Ref<Request> raccumulate(const Data& origin, Rank rank, Bytes displacement, Count count, const Datatype& type,
                         const Reduction& op, Window& window) {
  return requested(window, [&](Joined* whole) {
    window.update({&op, origin}, {rank, displacement, count, &type}, whole);
  });
}
Ref<Request> rget_accumulate(const UncheckedData& origin, const Data& result, Rank rank, Bytes displacement,
                             Count count, const Datatype& type, const Reduction& op, Window& window) {
  return requested(window, [&](Joined* whole) {
    window.update(fetching(origin, result, op), {rank, displacement, count, &type}, whole);
  });
}

// Synchronisation

void win_fence(int assertions, Window& window) { window.fence(asserts(assertions, MPI_MODE_NOSUCCEED)); }

void win_post(const Group& origins, int assertions, Window& window) {
  window.post(origins, asserts(assertions, MPI_MODE_NOCHECK));
}
void win_start(const Group& targets, int assertions, Window& window) {
  window.start(targets, asserts(assertions, MPI_MODE_NOCHECK));
}
void win_complete(Window& window) { window.complete(); }
void win_wait(Window& window) { window.wait(); }
bool win_test(Window& window) { return window.test(); }

void win_lock(int type, Rank rank, int assertions, Window& window) {
  if (type != MPI_LOCK_SHARED && type != MPI_LOCK_EXCLUSIVE)
    fail(ErrorClass::locktype, "lock_type is {}. It must be MPI_LOCK_SHARED or MPI_LOCK_EXCLUSIVE.", type);
  window.lock(rank, type == MPI_LOCK_SHARED ? LockMode::shared : LockMode::exclusive,
              asserts(assertions, MPI_MODE_NOCHECK));
}
void win_unlock(Rank rank, Window& window) { window.unlock(rank); }
void win_lock_all(int assertions, Window& window) { window.lock_all(asserts(assertions, MPI_MODE_NOCHECK)); }
void win_unlock_all(Window& window) { window.unlock_all(); }

[[clang::always_inline]] void win_flush(Rank rank, Window& window) { window.flush(rank); }
void win_flush_all(Window& window) { window.flush_all(); }
void win_sync(Window& window) { window.sync(); }

}  // namespace belay::abi
