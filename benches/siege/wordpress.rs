//! WordPress on four PHP-FPM workers.

use std::any::Any;

use fastrand::Rng;

use crate::blog::{Blog, POSTS, TAGS, WORDS};
use crate::site::App;
use crate::support::audience::popular;

impl App for Blog {
    const NAME: &str = "WordPress";

    async fn install() -> Self {
        Blog::install()
    }

    async fn start(&self) -> Box<dyn Any> {
        Box::new(self.listen().await)
    }

    fn locations(&self) -> String {
        Blog::locations(self)
    }

    fn popular_page(&self, random: &mut Rng) -> String {
        match random.u8(..10) {
            0 | 1 => "/".to_owned(),
            2 => format!("/tag/topic{}/", popular(random, TAGS)),
            _ => format!("/post-{}/", popular(random, POSTS)),
        }
    }

    fn costly_page(&self, random: &mut Rng) -> String {
        let order = random.choice(["title", "date", "modified", "author", "name"]).unwrap();
        match random.u8(..4) {
            0 => format!("/tag/topic{}/?orderby={order}", random.usize(..TAGS)),
            1 => format!("/page/{}/?orderby={order}", random.usize(2..POSTS / 10)),
            _ => format!("/?s=word{}+word{}", random.usize(..WORDS), random.usize(..WORDS)),
        }
    }
}
