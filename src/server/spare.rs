//! A copy of a request's head, in case it must be sent again. As text it is one small allocation;
//! a cloned header map would be three times the size, and keep the client's read buffer shared.

use axum::body::Body;
use http::Request;

pub struct Spare(Vec<u8>);

impl Spare {
    pub fn of(request: &Request<Body>) -> Self {
        let mut text = Vec::with_capacity(768);
        let target = request.uri().path_and_query().map_or("/", |target| target.as_str());
        for part in [request.method().as_str(), "\n", target] {
            text.extend_from_slice(part.as_bytes());
        }
        for (name, value) in request.headers() {
            text.push(b'\n');
            text.extend_from_slice(name.as_str().as_bytes());
            text.push(b'\n');
            text.extend_from_slice(value.as_bytes());
        }
        Self(text)
    }

    pub fn into_request(self) -> Option<Request<Body>> {
        let mut lines = self.0.split(|&byte| byte == b'\n');
        let mut request = Request::builder().method(lines.next()?).uri(lines.next()?);
        while let Some((name, value)) = lines.next().zip(lines.next()) {
            request = request.header(name, value);
        }
        request.body(Body::empty()).ok()
    }
}
