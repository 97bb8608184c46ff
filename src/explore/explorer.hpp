#pragma once

#include <array>
#include <deque>

#include "explore/draw.hpp"
#include "explore/prompt.hpp"
#include "explore/session.hpp"
#include "explore/worker.hpp"

namespace memwalk::explore {

// Where the user is, and what each key does. It touches neither the terminal nor the analysis: it
// describes the screen, and gives the worker all that takes time.
class Explorer {
 public:
  Explorer(Session& session, Worker& worker, Subject subject, bool showsContents);

  void press(Key pressed);
  // Takes the worker's result, if there is one, and then the keys that were typed meanwhile.
  void catchUp();
  Screen screen();
  bool hasQuit() const { return hasQuit_; }

 private:
  enum Tab : size_t { kHolders, kFindings, kTypes, kLeaks, kMap, kFree, kGrowth, kProcesses };
  using SharedPane = std::shared_ptr<Pane>;
  using Trail = std::vector<SharedPane>;  // from the top of a tab inwards
  using Trails = std::array<Trail, kProcesses + 1>;
  using Change = std::function<Subject(const std::stop_token&)>;

  // Null while a tab has nothing yet.
  Pane* pane() const;
  size_t tabCount() const { return subject_.service ? kProcesses + 1 : kProcesses; }
  // Without the look, if the screen is about the whole service.
  Subject subjectOnScreen() const;
  bool isUsable(size_t tab) const;
  std::string path() const;
  Paragraph status() const;

  bool handleDuringWork(Key pressed);
  void handle(Key pressed);
  void type(Key pressed);
  bool moveCursor(Key pressed);
  bool arrangeRows(Key pressed);
  void navigate(Key pressed);

  void start(const char* step, Worker::Job job);
  void open(Opener opener);
  void showTab(size_t tab);
  void goIn();
  void goBack();
  void changeSubject(const char* step, Change change, Tab next);
  void lookAgain();
  void askForBlock();
  void askForFile(std::string label, std::string suggestion);
  void saveAs(const std::string& typed);

  Session& session_;
  Worker& worker_;
  Subject subject_;
  Trails trails_;
  size_t tab_ = kHolders;
  SharedPane overlay_;  // the keys, or a row in full
  std::optional<Prompt> prompt_;
  Paragraph message_;  // until the next key
  std::deque<Key> typedAhead_;
  std::chrono::steady_clock::time_point workBegan_;
  bool isSaving_ = false;  // the latest work is a save, which q waits for
  bool showsContents_;
  bool hasQuit_ = false;
};

}  // namespace memwalk::explore
