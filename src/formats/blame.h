// Saying where in a model an error arose.
#pragma once

#include "base/check.h"

namespace sampan::formats {

/// Calls `work`. What it throws about the model comes out as a ModelError whose text starts with `place`.
template <class Place, class Work>
auto blaming(const Place& place, const Work& work) {
  try {
    return work();
  } catch (const UnsupportedError& error) {
    fail<UnsupportedError>(place, ": ", error.what());
  } catch (const ModelError& error) {
    fail<ModelError>(place, ": ", error.what());
  } catch (const OperandError& error) {
    fail<ModelError>(place, ": ", error.what());
  }
}

}  // namespace sampan::formats
