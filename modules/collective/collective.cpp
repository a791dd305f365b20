// Collective calls in their three forms. Callers have checked their arguments, and every member of
// the context makes the same calls in the same order.
export module belay.collective.collective;
export import belay.collective.description;
export import belay.message.engine;

export namespace belay::core {

// Raises the call's error, or what a user's operation threw. The buffers are free again either way.
void run_collective(Engine& engine, const Context& context, const Collective& call);

// The request keeps whatever `call` borrows, apart from the buffers. Letting it go ends the call at
// once, with an error on the ranks that still needed this one.
Ref<Request> start_collective(Engine& engine, const Context& context, const Collective& call);
// For a later step of one call, which took `tag` from the context when the call began.
Ref<Request> start_collective(Engine& engine, const Context& context, const Collective& call, Tag tag);

// An inactive Persistent. It takes its place in the order now, so ranks may start it in any order.
Ref<Request> persistent_collective(Engine& engine, const Context& context, const Collective& call);

}  // namespace belay::core
