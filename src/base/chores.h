// Housekeeping on a thread of its own, which exists only while there is some to do.
#pragma once

#include <functional>

namespace sampan {

/// Calls `chore` about once a second until it returns false. It must not throw. A forked child inherits no chore.
void repeat_every_second(std::function<bool()> chore);

}  // namespace sampan
