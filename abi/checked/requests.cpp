// Requests under --check. The waits and tests need nothing more, since each request checks itself.
module;
#include <utility>
export module belay.abi.checked.requests;
import belay.abi;
import belay.abi.requests;
import belay.check.checker;

export namespace belay::abi::checked {

void request_free(Held<core::Request> request) {
  checker().forgive(request.get());
  abi::request_free(request);
}

}  // namespace belay::abi::checked
