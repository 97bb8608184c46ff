// An HTTP server that keeps a session, a job and a waiting task for each request.
use hyper::service::{make_service_fn, service_fn};
use hyper::{Body, Request, Response, Server};
use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use tokio::sync::{mpsc, oneshot};

struct Session {
    _page: Vec<u8>,
    _logout: oneshot::Sender<()>,
}

struct State {
    sessions: Mutex<HashMap<String, Session>>,
    jobs: mpsc::UnboundedSender<String>,
}

async fn await_logout(logout: oneshot::Receiver<()>, user: String) {
    let _ = logout.await;
    println!("{user}");
}

async fn handle(state: Arc<State>, request: Request<Body>) -> Result<Response<Body>, Infallible> {
    let user = request.uri().path().to_string();
    let (sender, receiver) = oneshot::channel();
    tokio::spawn(await_logout(receiver, user.clone()));
    state.jobs.send(user.repeat(100)).unwrap();
    let session = Session { _page: vec![1; 30_000], _logout: sender };
    state.sessions.lock().unwrap().insert(user, session);
    Ok(Response::new(Body::from("ok")))
}

async fn serve() {
    let (jobs, _backlog) = mpsc::unbounded_channel();
    let state = Arc::new(State { sessions: Default::default(), jobs });
    let services = make_service_fn(move |_| {
        let state = state.clone();
        async { Ok::<_, Infallible>(service_fn(move |request| handle(state.clone(), request))) }
    });
    let server = Server::bind(&([127, 0, 0, 1], 0).into()).serve(services);
    println!("{{\"port\": {}}}", server.local_addr().port());
    server.await.unwrap();
}

fn main() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
    runtime.block_on(runtime.spawn(serve())).unwrap();
}
