// A session: one user's hold on the engine, apart from MPI_Init.
export module belay.comm.session;
export import belay.comm.errhandler;
export import belay.comm.info;

export namespace belay::core {

class Session : public Object, public HasErrhandler {
 public:
  static constexpr Kind kind = Kind::session;

  Ref<const Info> hints;    // those that are in force
  Ref<Object> send_buffer;  // from MPI_Session_attach_buffer
};

}  // namespace belay::core
