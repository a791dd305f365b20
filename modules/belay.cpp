// Belay's C++ interface. Users compile these interfaces with their own flags, so all that this module
// reaches needs only the standard library, and calls the engine through plain functions of the library.
export module belay;
export import belay.api.file;
export import belay.api.run;
export import belay.api.task;
export import belay.api.topology;
export import belay.api.window;
