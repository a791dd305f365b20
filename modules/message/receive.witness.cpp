// Telling a witness when a receive meets its message, at no cost to the receives that have none.
module;
#include <utility>
module belay.message.receive;

namespace belay::core {
namespace {

// It takes over the receive's room and landing. With no room of its own, the receive asks about every
// message.
class Witnessed final : public Landing {
 public:
  Witnessed(Witness& witness, const char* poster, const Request& receive, const Data& room,
            Ref<Landing> landing)
      : witness_(witness), poster_(poster), receive_(receive), room_(room), landing_(std::move(landing)) {}

  Data place(const Room& empty, Bytes size, Signature signature) override {
    const Status& status = receive_.status();
    witness_.matched(poster_, *receive_.context(),
                     {.source = status.source, .tag = status.tag, .bytes = size});
    return landing_ ? landing_->place({room_, empty.subject}, size, signature) : room_;
  }

 private:
  Witness& witness_;
  const char* poster_;
  const Request& receive_;
  Data room_;
  Ref<Landing> landing_;
};

}  // namespace

void Receive::show_to(Witness& witness, const char* poster) {
  landing_ = make<Witnessed>(witness, poster, *this, data_, std::move(landing_));
  data_.count = 0;
}

}  // namespace belay::core
