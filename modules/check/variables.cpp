// What the program's debug information and its stack say about the memory of a buffer.
module;
#include <string>
export module belay.check.variables;
export import belay.datatype.data;

export namespace belay::core {

// Raises MPI_ERR_BUFFER if `data` reaches outside a local or static variable. Gives the words of a warning if
// the variable, or a local pointer to the buffer, is of another type than the datatype says.
std::string compare_with_variable(const Data& data);

// Says why, if `size` bytes at `first` are certainly not the program's to use. It completes "The memory ...".
const char* why_unusable(const void* first, Bytes size);

}  // namespace belay::core
