# What the C++ interface refuses to compile, and the code in its manual.

# The diagnostics are in Clang's words.
if cpp.get_id() == 'clang'
  test('refusals', python, args: [files('refusals.py'), meson.project_build_root()], depends: ranks, suite: 'api',
       timeout: 120, env: with_helpers)
endif
test('manual', python, args: files('manual.py'), suite: 'api', env: with_helpers)
