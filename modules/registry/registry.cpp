// The one table of everything that users hold a handle to. A handle is looked up, never
// dereferenced, so a stale, forged or wrong-kind one is an error even after its slot is reused.
module;
#include <cstddef>
#include <cstdint>
#include <vector>
export module belay.registry.registry;
export import belay.registry.object;

export namespace belay::core {

class Registry {
 public:
  Registry();
  Registry(const Registry&) = delete;
  Registry& operator=(const Registry&) = delete;
  ~Registry();

  // Makes the user an owner of an object that has no live handle.
  template <class T>
  [[clang::always_inline]] Handle add(Ref<T> object) {
    make_room();
    return occupy(T::kind, *object.detach());
  }

  // Gives the user one more claim on `object`, through its live handle if it has one.
  // Each claim is freed on its own. Predefined objects are not counted.
  template <class T>
  Handle share(const T& object) {
    return claim(T::kind, object);
  }

  // Puts `object` behind a predefined handle, in place of whatever was there. Null empties it.
  template <class T>
  void define(Handle handle, Ref<T> object) {
    define(handle, T::kind, Ref<const Object>(static_cast<Ref<T>&&>(object)));
  }

  // Null unless `handle` is live and of T's kind.
  template <class T>
  [[nodiscard]] T* find(Handle handle) const {
    return static_cast<T*>(const_cast<Object*>(find(handle, T::kind)));
  }

  // Raises the error class of T's kind, saying what is wrong with the handle.
  template <class T>
  T& get(Handle handle) const {
    T* object = find<T>(handle);
    if (object == nullptr) [[unlikely]]
      reject(handle, T::kind);
    return *object;
  }

  // Gives up one of the user's claims. `handle` is live and not predefined.
  void remove(Handle handle);

  // The same, for a handle whose object passes `test`. False if it does not, and for any handle that is not
  // live.
  template <class T, class Test>
  [[clang::always_inline]] bool remove_if(Handle handle, Test test) {
    Slot& slot = slots_[static_cast<std::uint64_t>(handle) & slot_mask_];
    if (slot.handle != handle) [[unlikely]]
      return false;
    if (slot.kind != T::kind || slot.claims != 1 || !test(static_cast<const T&>(*slot.object))) [[unlikely]]
      return false;
    vacate(slot);
    return true;
  }

  // Gives up every claim on objects of a kind, as when the engine that they belong to ends.
  void remove_all(Kind kind);

  [[nodiscard]] static bool predefined(Handle handle) {
    return static_cast<std::uint64_t>(handle) < reserved;
  }

  // The integer form of a handle, for Fortran and MPI_Comm_toint. Integers are handed out on
  // demand and in turn, so one recurs only after about 2^31 others. A handle that is not live, and an
  // integer that is not, convert to values that are rejected when used.
  std::int32_t to_integer(Handle handle);
  [[nodiscard]] Handle from_integer(std::int32_t integer) const;

  // While it lives, the object's original handle works again, even if the user has freed it.
  // Callbacks receive that handle.
  class Revival {
   public:
    template <class T>
    Revival(Registry& registry, const T& object) : Revival(registry, T::kind, object) {}
    Revival(const Revival&) = delete;
    Revival& operator=(const Revival&) = delete;
    ~Revival();

    [[nodiscard]] Handle handle() const { return handle_; }

   private:
    friend Registry;
    Revival(Registry& registry, Kind kind, const Object& object);

    Registry& registry_;
    Kind kind_;
    Ref<const Object> object_;
    Handle handle_;
    std::int32_t integer_ = 0;
  };

 private:
  static constexpr std::uint64_t reserved = 4096;
  static constexpr std::uint32_t predefined_slots = 1024;  // the ABI uses none of the reserved values above
  static constexpr int slot_bits = 28;                     // then 32 bits of generation, then the kind
  static constexpr int kind_shift = 60;

  struct Slot {
    Handle handle = Handle::none;  // the live one, or the last
    const Object* object = nullptr;
    std::uint32_t claims = 0;  // in a free slot, the next free one
    std::int32_t integer = 0;
    Kind kind = Kind::none;  // none while free
  };

  static std::uint32_t slot_of(Handle handle) {
    return static_cast<std::uint64_t>(handle) & ((1U << slot_bits) - 1);
  }

  [[nodiscard]] const Object* find(Handle handle, Kind kind) const {
    const Slot& slot = slots_[static_cast<std::uint64_t>(handle) & slot_mask_];
    if (slot.handle != handle || slot.kind != kind) [[unlikely]]
      return find_revived(handle, kind);
    if (slot.object == nullptr) __builtin_unreachable();
    return slot.object;
  }
  [[nodiscard, gnu::cold, gnu::noinline]] const Object* find_revived(Handle handle, Kind kind) const;

  [[nodiscard]] bool live(Handle handle) const;
  [[nodiscard, gnu::noinline]] Revival* revival_of(Handle handle) const;
  [[noreturn, gnu::cold]] void reject(Handle handle, Kind wanted) const;
  void make_room() {
    if (first_free_ == 0) [[unlikely]]
      add_slots();
  }
  // Takes over a count of `object`. There is room.
  Handle occupy(Kind kind, const Object& object) noexcept;
  Handle claim(Kind kind, const Object& object);
  void define(Handle handle, Kind kind, Ref<const Object> object);
  void vacate(Slot& slot);
  [[gnu::noinline]] void add_slots();

  // An integer's low bits choose its cell. The cell is free again once that slot has lost the integer.
  struct Cell {
    std::int32_t integer = -1;
    std::uint32_t slot = 0;
  };
  Cell& cell_of(std::int32_t integer) { return cells_[integer & cell_mask_]; }
  [[nodiscard]] bool taken(const Cell& cell) const { return slots_[cell.slot].integer == cell.integer; }
  [[gnu::noinline, clang::preserve_most]] std::int32_t integer_without_slot(Handle handle) noexcept;
  [[gnu::noinline, clang::preserve_most]] void pass_taken_integers() noexcept;
  void grow_cells();

  std::vector<Slot> slots_;  // a power of two of them, so that a mask keeps any handle within bounds
  std::uint64_t slot_mask_ = predefined_slots - 1;
  std::uint32_t first_free_ = 0;  // 0 when there is none
  std::vector<Revival*> revivals_;

  std::int32_t cell_mask_ = 255;
  std::vector<Cell> cells_ = std::vector<Cell>(cell_mask_ + 1);
  std::int32_t next_integer_ = reserved;
  std::int32_t lap_start_ = reserved;
  std::int32_t passed_ = 0;  // taken cells, in this lap
};

}  // namespace belay::core
