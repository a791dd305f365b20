// Whoever is told what the user's calls do, for a profile or a trace. An engine usually has none.
export module belay.message.witness;
export import belay.message.request;

export namespace belay::core {

// What leaves and what reaches the user's buffers.
struct Traffic {
  Bytes out = 0;
  Bytes in = 0;
};

// The names of calls are literals.
class Witness {
 public:
  virtual void enter(const char* call) = 0;
  // It may come with no `enter`.
  virtual void leave(const char* call) noexcept = 0;

  // These two include what Belay itself does on the contexts of windows and files.
  virtual void sent(const Context& context, Address to, Bytes size) = 0;
  // `poster` is the call that posted the receive.
  virtual void matched(const char* poster, const Context& context, const Status& message) = 0;

  // For a collective call, and an access to a window or a file.
  virtual void accessed(const Context& context, Traffic traffic) = 0;

 protected:
  inline ~Witness() = default;  // Clang 19 emits it nowhere otherwise
};

}  // namespace belay::core
