// What a chapter of the C and Fortran face imports. docs/procedures.md says how to write one.
export module belay.abi;
export import belay.abi.boundary;
export import belay.abi.kinds;
export import belay.base.fail;
