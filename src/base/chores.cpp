#include "base/chores.h"

#include <chrono>
#include <list>
#include <thread>

#include "base/os/fork.h"

namespace sampan {
namespace {

using Chores = std::list<std::function<bool()>>;

/// Under `fork_safe_lock`.
struct Rota {
  Chores added;
  int served_in = -1;  ///< the `fork_count` of the process in which a thread does the chores
};

void do_chores(Rota& rota) {
  for (Chores chores;; chores.remove_if([](const auto& chore) { return !chore(); })) {
    {
      const auto lock = fork_safe_lock(&rota);
      chores.splice(chores.end(), rota.added);
      if (chores.empty()) {
        rota.served_in = -1;
        return;
      }
    }
    std::this_thread::sleep_for(std::chrono::seconds(1));
  }
}

}  // namespace

void repeat_every_second(std::function<bool()> chore) {
  static Rota& rota = *new Rota;  // never destroyed, since the thread may outlive `main`
  const auto lock = fork_safe_lock(&rota);
  if (rota.served_in != fork_count()) {
    rota.added.clear();
    std::thread(do_chores, std::ref(rota)).detach();
    rota.served_in = fork_count();
  }
  rota.added.push_back(std::move(chore));
}

}  // namespace sampan
