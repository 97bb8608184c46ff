// Rust's containers, each with a count of its own. test_declared_rust.py has them.
//
//   service           all of it is reachable
//   service cycles    it also loses objects that own each other
#![allow(dead_code)]
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet, LinkedList, VecDeque};
use std::future::Future;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

struct Event {
    time: u64,
    message: String,
}

struct User {
    events: Vec<Event>,
    nickname: Option<String>,
}

enum Message {
    Text(String),
    Batch { events: Vec<Event> },
    Quit,
}

trait Handler: Send + Sync {}
struct Logger {
    prefix: String,
}
impl Handler for Logger {}

struct Peer {
    other: Mutex<Option<Arc<Peer>>>,
    buffer: Vec<u8>,
}

struct Node {
    next: Option<Box<Node>>,
    payload: [u64; 10],
}

#[derive(Default)]
struct State {
    users: HashMap<u64, User>,
    names: HashSet<String>,
    ordered: BTreeMap<String, Box<Event>>,
    by_time: BTreeMap<u64, Event>,
    inbox: VecDeque<Event>,
    backlog: LinkedList<Event>,
    messages: Vec<Message>,
    handlers: Vec<Box<dyn Handler>>,
    shared_handlers: Vec<Arc<dyn Handler>>,
    peers: Vec<Arc<Peer>>,
    words: Vec<Arc<str>>,
    frozen: Box<[Event]>,
    chain: Option<Box<Node>>,
    tasks: Vec<Pin<Box<dyn Future<Output = ()> + Send>>>,
}

static STATE: Mutex<Option<State>> = Mutex::new(None);
thread_local!(static RECENT: RefCell<Vec<Rc<Event>>> = RefCell::new(Vec::new()));

fn text(number: u64) -> String {
    format!("{number:040}")
}

fn event(time: u64) -> Event {
    Event { time, message: text(time) }
}

fn peer(other: Option<Arc<Peer>>) -> Arc<Peer> {
    Arc::new(Peer { other: Mutex::new(other), buffer: vec![1; 100] })
}

async fn serve(number: u64) {
    let body = vec![number as u8; 300];
    std::future::pending::<()>().await;
    println!("{}", body.len());
}

struct Idle;
impl Wake for Idle {
    fn wake(self: Arc<Self>) {}
}

#[inline(never)]
fn fill() -> State {
    let mut state = State::default();
    for id in 0..500 {
        let nickname = (id % 2 == 0).then(|| text(id));
        state.users.insert(id, User { events: (0..10).map(event).collect(), nickname });
    }
    state.names = (0..510).map(text).collect();
    state.ordered = (0..520).map(|i| (text(i), Box::new(event(i)))).collect();
    state.by_time = (0..530).map(|i| (i, event(i))).collect();
    state.backlog = (0..640).map(event).collect();
    state.inbox = (0..540).map(event).collect();
    for i in 0..700 {
        state.inbox.pop_front();
        state.inbox.push_back(event(i));
    }
    for i in 0..550 {
        state.messages.push(Message::Text(text(i)));
        state.messages.push(Message::Batch { events: vec![event(i), event(i)] });
        state.messages.push(Message::Quit);
    }
    for i in 0..560 {
        state.handlers.push(Box::new(Logger { prefix: text(i) }));
    }
    for i in 0..570 {
        state.shared_handlers.push(Arc::new(Logger { prefix: text(i) }));
    }
    state.peers = (0..580).map(|_| peer(None)).collect();
    state.words = (0..590).map(|i| Arc::from(text(i))).collect();
    state.frozen = (0..600).map(event).collect();
    for i in 0..610 {
        state.chain = Some(Box::new(Node { next: state.chain.take(), payload: [i; 10] }));
    }
    let waker = Waker::from(Arc::new(Idle));
    for i in 0..620 {
        let mut task = Box::pin(serve(i));
        assert!(task.as_mut().poll(&mut Context::from_waker(&waker)) == Poll::Pending);
        state.tasks.push(task);
    }
    state
}

#[inline(never)]
fn lose_cycles() {
    for _ in 0..1000 {
        let first = peer(None);
        *first.other.lock().unwrap() = Some(peer(Some(first.clone())));
    }
}

fn main() {
    if std::env::args().any(|word| word == "cycles") {
        lose_cycles();
    }
    *STATE.lock().unwrap() = Some(fill());
    RECENT.with(|recent| recent.borrow_mut().extend((0..630).map(|i| Rc::new(event(i)))));
    println!("{{}}");
    std::io::stdin().read_line(&mut String::new()).unwrap();
}
