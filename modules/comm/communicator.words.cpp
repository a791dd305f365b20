// What error messages call a communicator.
module;
#include <string>
module belay.comm.communicator;
import belay.base.fail;

namespace belay::core {

std::string Communicator::describe() const {
  if (!name.empty()) return name;
  if (inter()) return text("an intercommunicator of {} and {} ranks", size(), peers().size());
  return text("a communicator of {} rank{}", size(), size() == 1 ? "" : "s");
}

}  // namespace belay::core
