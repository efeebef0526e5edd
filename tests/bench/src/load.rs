//! An HTTP load from one thread, light enough to leave the server most of the machine.

use std::time::{Duration, Instant};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
    runtime::Runtime,
};

/// Every request has it, so that the peer reads as many bytes.
pub const SECRET: &str = "5be1c0a7d3f94e2688b1a4c7e0d3f6a95be1c0a7d3f94e26";
const CONNECTIONS: usize = 64;
const ROUND: Duration = Duration::from_millis(300);

/// Connections that each have one request under way.
pub struct Load {
    runtime: Runtime,
    connections: Vec<Connection>,
    /// Of every request so far, in milliseconds.
    pub latencies: Vec<f64>,
}

struct Connection {
    stream: BufReader<TcpStream>,
    line: Vec<u8>,
    body: Vec<u8>,
}

impl Load {
    pub fn on(address: &str) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
        let connect = |_| {
            let stream = runtime.block_on(TcpStream::connect(address)).unwrap();
            stream.set_nodelay(true).unwrap();
            Connection { stream: BufReader::new(stream), line: Vec::new(), body: Vec::new() }
        };
        Self {
            connections: (0..CONNECTIONS).map(connect).collect(),
            runtime,
            latencies: Vec::new(),
        }
    }

    /// Posts for one round. Gives its seconds, and what `read` made of each body or chunk of one.
    pub fn round<T: Send + 'static>(&mut self, path: &str, read: fn(&[u8]) -> T) -> (f64, Vec<T>) {
        let text = format!(
            "POST {path} HTTP/1.1\r\nHost: bench\r\nAccept: text/plain\r\nAuthorization: Bearer {SECRET}\r\n\r\n"
        );
        self.round_of(move |request| request.extend(text.as_bytes()), read)
    }

    /// The same, where `write` makes each request anew.
    pub fn round_of<T: Send + 'static>(
        &mut self,
        write: impl Fn(&mut Vec<u8>) + Clone + Send + 'static,
        read: fn(&[u8]) -> T,
    ) -> (f64, Vec<T>) {
        let (started, mut all) = (Instant::now(), Vec::new());
        let post = |mut connection: Connection| {
            let write = write.clone();
            self.runtime.spawn(async move {
                let (mut request, mut parts, mut latencies) = (Vec::new(), Vec::new(), Vec::new());
                while started.elapsed() < ROUND {
                    request.clear();
                    write(&mut request);
                    let sent = Instant::now();
                    connection.stream.write_all(&request).await.unwrap();
                    connection.read_reply(|part| parts.push(read(part))).await;
                    latencies.push(sent.elapsed().as_secs_f64() * 1e3);
                }
                (connection, parts, latencies)
            })
        };
        let running: Vec<_> = self.connections.drain(..).map(post).collect();
        let ended: Vec<_> =
            running.into_iter().map(|task| self.runtime.block_on(task).unwrap()).collect();
        let seconds = started.elapsed().as_secs_f64();
        for (connection, parts, latencies) in ended {
            self.connections.push(connection);
            self.latencies.extend(latencies);
            all.extend(parts);
        }
        (seconds, all)
    }
}

impl Connection {
    async fn read_reply(&mut self, mut take: impl FnMut(&[u8])) {
        let status = self.line().await;
        assert_eq!(status, "HTTP/1.1 200 OK");
        let mut length = None;
        loop {
            match self.line().await {
                "" => break,
                header => {
                    length = length
                        .or(header.strip_prefix("content-length: ").map(|it| it.parse().unwrap()))
                }
            }
        }
        if let Some(length) = length {
            return take(self.bytes(length).await);
        }
        while let length @ 1.. = usize::from_str_radix(self.line().await, 16).unwrap() {
            take(&self.bytes(length + 2).await[..length]);
        }
        self.line().await;
    }

    async fn line(&mut self) -> &str {
        self.line.clear();
        self.stream.read_until(b'\n', &mut self.line).await.unwrap();
        str::from_utf8(self.line.strip_suffix(b"\r\n").expect("a whole line")).unwrap()
    }

    async fn bytes(&mut self, length: usize) -> &[u8] {
        self.body.resize(self.body.len().max(length), 0);
        self.stream.read_exact(&mut self.body[..length]).await.unwrap();
        &self.body[..length]
    }
}
