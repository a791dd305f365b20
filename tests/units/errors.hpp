// For tests of refusals. Include it after importing belay.base.error.
#pragma once

// The class of the error that `action` raises, or success.
template <class Action>
belay::ErrorClass raised_by(Action action) {
  try {
    action();
  } catch (const belay::Error& error) {
    return error.error_class();
  }
  return belay::ErrorClass::success;
}
