// A datatype as the rest of the engine sees it. belay.datatype.constructors makes derived ones.
module;
#include <optional>
#include <string>
#include <string_view>
export module belay.datatype.datatype;
export import belay.base.quantities;
export import belay.datatype.predefined;
export import belay.datatype.signature;
export import belay.registry.object;

export namespace belay::core {

// Only its name and attributes change once it is committed.
class Datatype : public Object {
 public:
  static constexpr Kind kind = Kind::datatype;

  [[nodiscard]] Bytes size() const { return size_; }
  [[nodiscard]] Bytes lower_bound() const { return lower_bound_; }
  [[nodiscard]] Bytes extent() const { return extent_; }
  [[nodiscard]] Bytes true_lower_bound() const { return true_lower_bound_; }
  [[nodiscard]] Bytes true_extent() const { return true_extent_; }

  // Compiles the layout. Data can be moved only with a committed type.
  void commit();
  [[nodiscard]] bool committed() const { return committed_; }

  // One element is a single run of bytes, from its true lower bound.
  [[nodiscard]] bool gapless() const { return gapless_; }
  // So is any number of them.
  [[nodiscard]] bool dense() const { return dense_; }

  // Valid once committed.
  [[nodiscard]] Signature signature() const { return signature_; }

  // The one named type that it is built from, which may be a pair such as MPI_DOUBLE_INT.
  // `none` if there are several.
  [[nodiscard]] Predefined basic() const { return basic_; }

  // A named type or one from MPI_Type_create_f90_*, which is never freed.
  [[nodiscard]] bool predefined() const;

  // The basic elements in the first `bytes` of packed data, or nothing if that ends inside one.
  [[nodiscard]] std::optional<Count> elements_in(Bytes bytes) const;
  // The packed size of the first `elements` basic elements.
  [[nodiscard]] Bytes bytes_of_elements(Count elements) const;

  // Empty for a derived type that the user has not named.
  [[nodiscard]] std::string name() const;
  void set_name(std::string_view name) const;
  // Never empty, for messages: the name, or words such as "a vector of MPI_INT".
  [[nodiscard]] std::string label() const;

  // A place for the layer that keeps attributes.
  [[nodiscard]] Ref<Object>& attributes() const { return attributes_; }

 protected:
  Datatype() = default;

  Bytes size_ = 0;
  Bytes extent_ = 0;
  Bytes true_lower_bound_ = 0;
  Signature signature_ = Signature::any;
  bool committed_ = false;
  bool gapless_ = true;
  bool dense_ = true;
  Predefined basic_ = Predefined::none;
  Bytes lower_bound_ = 0;
  Bytes true_extent_ = 0;

 private:
  mutable Ref<Object> attributes_;
};

// These last as long as the process, and handle() is their value in the ABI.
const Datatype& predefined_type(Predefined id);
const Datatype& byte_type();

}  // namespace belay::core
