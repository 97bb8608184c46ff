#include "explore/explorer.hpp"

#include <fmt/core.h>

#include <ctime>
#include <filesystem>

#include "base/error.hpp"
#include "base/progress.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "explore/help.hpp"
#include "explore/save.hpp"
#include "explore/views/views.hpp"

namespace memwalk::explore {
namespace {

using namespace std::chrono_literals;

struct TabKind {
  const char* name;
  View (*view)(const SharedLook&, const std::stop_token&);
};
constexpr std::array kTabs = {
    TabKind{"Holders", viewHolders}, TabKind{"Findings", viewFindings}, TabKind{"Types", viewTypes},
    TabKind{"Leaks", viewLeaks},     TabKind{"Map", viewMap},           TabKind{"Free", viewFree},
    TabKind{"Growth", viewGrowth},   TabKind{"Processes", nullptr},
};

std::string describeLook(const Look& look) {
  std::string name = text::nameOf(look.header().target);
  if (!look.isLive()) return name;
  const std::time_t seconds = std::chrono::system_clock::to_time_t(look.takenAt());
  std::tm local{};
  localtime_r(&seconds, &local);
  return fmt::format(
      "{} at {:02}:{:02}:{:02}, paused for {}", name, local.tm_hour, local.tm_min, local.tm_sec,
      formatDuration(std::chrono::nanoseconds(look.header().pauseNanoseconds.value_or(0))));
}

// No shell is there to do this.
std::string withHomeExpanded(const std::string& path) {
  const char* const home = std::getenv("HOME");
  return home != nullptr && path.starts_with("~/") ? home + path.substr(1) : path;
}

}  // namespace

Explorer::Explorer(Session& session, Worker& worker, Subject subject, bool showsContents)
    : session_(session),
      worker_(worker),
      subject_(std::move(subject)),
      showsContents_(showsContents) {
  showTab(subject_.look ? kHolders : kProcesses);
}

void Explorer::press(Key pressed) {
  if (worker_.isAwaited() && handleDuringWork(pressed)) return;
  typedAhead_.push_back(pressed);
  if (!worker_.isAwaited()) catchUp();
}

// Returns false for a key that waits, so that keys typed in a row act on the view that is opening.
bool Explorer::handleDuringWork(Key pressed) {
  if (overlay_) {
    if (!moveCursor(pressed)) overlay_ = nullptr;
    return true;
  }
  if (pressed == key::kEscape) {
    worker_.cancel();
    typedAhead_.clear();
    message_ = {pane() != nullptr ? "Cancelled." : "Cancelled. Enter starts again."};
    return true;
  }
  // After one of these, a letter may be part of a line of text.
  constexpr std::array<Key, 3> kOpenPrompts = {'/', 'a', 'w'};
  if (std::ranges::find_first_of(typedAhead_, kOpenPrompts) != typedAhead_.end()) return false;
  if (pressed == '?' || (pressed == 'q' && !isSaving_)) {
    typedAhead_.clear();
    handle(pressed);
    return true;
  }
  return typedAhead_.empty() && hasShownLongWork_ && moveCursor(pressed);
}

void Explorer::catchUp() {
  // Most jobs end within this, and then need no line of progress.
  constexpr auto kPatience = 10ms;
  try {
    worker_.collect();
    while (!typedAhead_.empty() && !worker_.isAwaited() && !hasQuit_) {
      const Key pressed = typedAhead_.front();
      typedAhead_.pop_front();
      handle(pressed);
      worker_.collect(kPatience);
    }
  } catch (const Error& error) {
    message_ = {fmt::format("memwalk: {}", error.what()), Tone::Bad};
    typedAhead_.clear();
  }
}

Pane* Explorer::pane() const {
  Pane* const top = overlay_                ? overlay_.get()
                    : trails_[tab_].empty() ? nullptr
                                            : trails_[tab_].back().get();
  if (top != nullptr) top->showContents(showsContents_);
  return top;
}

Subject Explorer::subjectOnScreen() const {
  return tab_ == kProcesses ? Subject{.service = subject_.service} : subject_;
}

bool Explorer::isUsable(size_t tab) const {
  return tab < tabCount() && (subject_.look || tab == kFindings || tab == kProcesses);
}

std::string Explorer::path() const {
  const Trail& trail = trails_[tab_];
  std::string path = trail.empty() ? kTabs[tab_].name : trail.front()->view().place;
  for (size_t i = 1; i < trail.size(); ++i) {
    const bool isInNext =
        i + 1 < trail.size() && trail[i]->view().isHolder && trail[i + 1]->view().isHolder;
    if (!isInNext) path += " > " + trail[i]->view().place;
  }
  return overlay_ ? fmt::format("{} > {}", path, overlay_->view().place) : path;
}

Paragraph Explorer::status() const {
  if (worker_.isAwaited()) {
    const char* const step = Progress::step();
    return {fmt::format("Working: {} ({} s). Esc cancels.", step != nullptr ? step : "starting",
                        (std::chrono::steady_clock::now() - workBegan_) / 1s),
            Tone::Warning};
  }
  if (prompt_) return {prompt_->label + prompt_->typed};
  if (!message_.text.empty()) return message_;
  return {overlay_ ? "h goes back" : kMainKeys, Tone::Quiet};
}

Screen Explorer::screen() {
  constexpr auto kLongWork = 300ms;
  hasShownLongWork_ = std::chrono::steady_clock::now() - workBegan_ > kLongWork;
  const SharedLook look = subjectOnScreen().look;
  Screen screen{.title = look ? describeLook(*look) : text::nameOf(subject_.service->target),
                .remark = showsContents_ ? "contents shown" : "",
                .path = path(),
                .pane = pane(),
                .status = status(),
                .isTyping = prompt_.has_value()};
  for (size_t tab = 0; tab < tabCount(); ++tab) {
    screen.tabs.push_back({fmt::format("{} {}", tab + 1, kTabs[tab].name),
                           {isUsable(tab) ? Tone::Plain : Tone::Quiet, tab == tab_}});
  }
  return screen;
}

void Explorer::handle(Key pressed) {
  message_ = {};
  if (prompt_) return type(pressed);
  if (moveCursor(pressed) || arrangeRows(pressed)) return;
  const bool hadOverlay = std::exchange(overlay_, nullptr) != nullptr;
  switch (pressed) {
    case '?':
      if (!hadOverlay) overlay_ = std::make_shared<Pane>(viewHelp());
      return;
    case 'i':
      if (!hadOverlay && pane() != nullptr)
        overlay_ = std::make_shared<Pane>(describeInFull(*pane()));
      return;
    case 'q': hasQuit_ = !hadOverlay; return;
    case 'h':
    case key::kLeft:
    case key::kBackspace:
    case key::kEscape: return hadOverlay ? void() : goBack();
    case 'l':
    case key::kRight:
    case key::kEnter: return hadOverlay ? void() : goIn();
    case 'r': return lookAgain();
    case 'a': return askForBlock();
    case 'w':
      return askForFile("Save as (.html for the page; Ctrl-U clears): ",
                        suggestFileName(subjectOnScreen()));
    default: return navigate(pressed);
  }
}

void Explorer::type(Key pressed) {
  if ((pressed == key::kUp || pressed == key::kDown) && moveCursor(pressed)) return;
  const Prompt::Outcome outcome = prompt_->edit(pressed);
  if (outcome == Prompt::Outcome::Typing) return;
  const Prompt done = *std::exchange(prompt_, std::nullopt);
  if (outcome == Prompt::Outcome::Accepted && done.onAccept) done.onAccept(done.typed);
}

bool Explorer::moveCursor(Key pressed) {
  Pane* const current = pane();
  if (current == nullptr) return false;
  switch (pressed) {
    case 'j':
    case key::kDown: current->move(1); return true;
    case 'k':
    case key::kUp: current->move(-1); return true;
    case ' ':
    case key::control('f'):
    case key::kPageDown: current->movePages(1); return true;
    case 'b':
    case key::control('b'):
    case key::kPageUp: current->movePages(-1); return true;
    case 'g':
    case key::kHome: current->move(INT32_MIN); return true;
    case 'G':
    case key::kEnd: current->move(INT32_MAX); return true;
    default: return false;
  }
}

bool Explorer::arrangeRows(Key pressed) {
  Pane* const current = pane();
  if (current == nullptr) return false;
  switch (pressed) {
    case 'c': showsContents_ = !showsContents_; return true;
    case 's': current->sortByNextColumn(); return true;
    case 'S': current->reverseOrder(); return true;
    case '/':
      current->setFilter("");
      prompt_ = {.label = "/", .onChange = std::bind_front(&Pane::setFilter, current)};
      return true;
    case key::kEscape:
      if (current->filter().empty()) return false;
      current->setFilter("");
      return true;
    default: return false;
  }
}

void Explorer::navigate(Key pressed) {
  if (pressed == '\t' || pressed == key::kBackTab) {
    size_t tab = tab_;
    do {
      tab = (tab + (pressed == '\t' ? 1 : kTabs.size() - 1)) % kTabs.size();
    } while (!isUsable(tab));
    return showTab(tab);
  }
  const size_t tab = pressed - '1';
  if (tab >= tabCount()) return;
  if (!isUsable(tab)) throw Error("enter a process first: that view is of one process.");
  if (tab == tab_ && !trails_[tab].empty()) trails_[tab].resize(1);
  showTab(tab);
}

void Explorer::start(const char* step, Worker::Job job) {
  workBegan_ = std::chrono::steady_clock::now();
  hasShownLongWork_ = false;
  isSaving_ = false;
  worker_.start(step, std::move(job));
}

void Explorer::open(Opener opener) {
  start("reading the heap", [this, opener = std::move(opener)](const std::stop_token& stop) {
    return
        [this, opened = std::make_shared<Pane>(opener(stop))] { trails_[tab_].push_back(opened); };
  });
}

void Explorer::showTab(size_t tab) {
  tab_ = tab;
  if (!trails_[tab].empty()) return;
  open([tab, subject = subject_](const std::stop_token& stop) {
    return tab == kProcesses ? viewProcesses(*subject.service, subject.earlierService.get())
           : subject.look    ? kTabs[tab].view(subject.look, stop)
                             : viewOverview(*subject.service);
  });
}

void Explorer::goIn() {
  if (pane() == nullptr) return showTab(tab_);
  const Row* const row = pane()->selected();
  if (row == nullptr) return;
  if (row->open) return open(row->open);
  if (!row->process) {
    message_ = {"There is nothing inside that row."};
  } else if (subject_.look && subject_.process.pid == *row->process) {
    showTab(kHolders);
  } else {
    changeSubject("copying the process's memory",
                  std::bind_front(&Session::enterProcess, &session_, subject_, *row->process),
                  kHolders);
  }
}

void Explorer::goBack() {
  if (trails_[tab_].size() > 1) {
    trails_[tab_].pop_back();
  } else if (subject_.service) {
    showTab(kProcesses);
  }
}

void Explorer::changeSubject(const char* step, Change change, Tab next) {
  start(step, [this, change = std::move(change), next](const std::stop_token& stop) {
    return [this, changed = change(stop), next] {
      auto outdated = std::make_shared<std::pair<Subject, Trails>>();
      for (size_t tab = 0; tab < trails_.size(); ++tab) {
        const bool isOfService = tab == kProcesses || !changed.look;
        if (isOfService ? changed.service != subject_.service : changed.look != subject_.look)
          std::swap(trails_[tab], outdated->second[tab]);
      }
      outdated->first = std::exchange(subject_, changed);
      showTab(next);
      worker_.discard(std::move(outdated));
    };
  });
}

void Explorer::lookAgain() {
  if (!subjectOnScreen().look) {
    return changeSubject(
        "reading the processes",
        [&session = session_, subject = subject_](const std::stop_token& /*stop*/) {
          return session.listProcessesAgain(subject);
        },
        kProcesses);
  }
  if (!subject_.look->isLive())
    throw Error("only a running process can be looked at again, and this target is none.");
  changeSubject("copying the process's memory",
                std::bind_front(&Session::lookAgain, &session_, subject_), kGrowth);
}

void Explorer::askForBlock() {
  if (!subjectOnScreen().look) throw Error("enter a process first.");
  if (pane() == nullptr) return;
  prompt_ = {.label = "Address (0x...), type or global: ",
             .onAccept = [this](const std::string& typed) {
               if (const std::string word(trimmed(typed)); !word.empty())
                 open(std::bind_front(viewBlockNamed, subject_.look, word));
             }};
}

void Explorer::askForFile(std::string label, std::string suggestion) {
  prompt_ = {.label = std::move(label),
             .typed = std::move(suggestion),
             .onAccept = std::bind_front(&Explorer::saveAs, this)};
}

void Explorer::saveAs(const std::string& typed) {
  const std::string path = withHomeExpanded(typed);
  if (path.empty()) return;
  if (std::error_code ignored; exists(std::filesystem::symlink_status(path, ignored)))
    return askForFile("That file exists. Choose another name: ", typed);
  start("saving", [this, path, subject = subjectOnScreen(),
                   options = session_.saveOptions()](const std::stop_token& stop) {
    return [this, said = save(subject, path, options, stop)] { message_ = {said, Tone::Good}; };
  });
  isSaving_ = true;
}

}  // namespace memwalk::explore
