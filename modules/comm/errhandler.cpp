// Error handlers: what becomes of an error that a C or Fortran call raises on an object.
module;
#include <array>
#include <cstdint>
export module belay.comm.errhandler;
export import belay.registry.object;
import belay.base.error;

export namespace belay::core {

// The values are the handles of the standard ABI.
enum class Reaction : std::uint16_t { user = 320, fatal, abort, return_code };

class Errhandler : public Object {
 public:
  static constexpr Kind kind = Kind::errhandler;

  // `target` is the kind of object that it can be attached to, or `none` for any.
  explicit Errhandler(Reaction reaction, Kind target = Kind::none) : reaction_(reaction), target_(target) {}

  [[nodiscard]] Reaction reaction() const { return reaction_; }
  [[nodiscard]] Kind target() const { return target_; }
  [[nodiscard]] bool suits(Kind object) const { return target_ == Kind::none || target_ == object; }
  // Gives itself, or raises MPI_ERR_ERRHANDLER.
  const Errhandler& suited_to(Kind object) const {
    if (suits(object)) return *this;
    throw Error(ErrorClass::errhandler,
                "The error handler was made for another kind of object. "
                "Make one with the MPI_*_create_errhandler that matches this call.");
  }

  // Runs the user's function, which may change `code`. Handle::none is an object that could not be made.
  virtual void call(Handle /*object*/, int& /*code*/) const {}

 private:
  Reaction reaction_;
  Kind target_;
};

// Any but `user`. These last as long as the process.
const Errhandler& predefined_errhandler(Reaction reaction) {
  static const auto* const handlers = new std::array<Errhandler, 3>{
      Errhandler(Reaction::fatal), Errhandler(Reaction::abort), Errhandler(Reaction::return_code)};
  return (*handlers)[static_cast<int>(reaction) - static_cast<int>(Reaction::fatal)];
}

// A base of each class whose objects have an error handler: communicators, sessions, windows and files.
class HasErrhandler {
 public:
  [[nodiscard]] const Errhandler& errhandler() const {
    return errhandler_ ? *errhandler_ : predefined_errhandler(Reaction::fatal);
  }
  [[nodiscard]] bool errhandler_was_set() const { return static_cast<bool>(errhandler_); }
  void set_errhandler(const Errhandler& handler) { errhandler_ = handler; }

 private:
  Ref<const Errhandler> errhandler_;
};

}  // namespace belay::core
