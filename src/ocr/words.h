#pragma once

#include "ocr/ink.h"
#include "ocr/reading.h"

namespace sampan::ocr {

/// Splits a reading into words with boxes, and puts right-to-left scripts into the order in which they are written.
Line to_line(const Reading& reading, const Ink& ink);

}  // namespace sampan::ocr
