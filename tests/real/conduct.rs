//! Real crawlers under borrowed names are bound, and real programs that fetch much are not.

use std::net::SocketAddr;

use crate::programs::*;
use crate::support::*;

const COUNT: usize = 60;

/// A site that disallows everything, a gate, and a proxy that gives all clients one public address.
struct Stack {
    site: Nginx,
    gate: Sidecar,
    front: Nginx,
}

impl Stack {
    fn start() -> Self {
        let links: String = (0..COUNT).map(|n| format!("<a href='/{n}.html'></a>")).collect();
        let site = Nginx::site(&[
            ("www/index.html", &links),
            ("www/robots.txt", "User-agent: *\nDisallow: /\n"),
        ]);
        (0..COUNT).for_each(|n| site.folder.write(&format!("www/{n}.html"), "<p>A page</p>"));
        let (gate, address) = (Sidecar::before(site.address, ""), free_address());
        let proxy = format!(
            "server {{ listen {address}; location / {{ proxy_pass http://{}; proxy_set_header X-Forwarded-For 203.0.113.9; }} }}",
            gate.address
        );
        Self { site, gate, front: Nginx::start(Folder::with(&[]), address, &proxy) }
    }

    fn address(&self) -> SocketAddr {
        self.front.address
    }

    /// Runs a shell script in the site's folder, with the site's URL in `$URL`.
    fn run(&self, script: &str) -> String {
        let script = format!("set -e; export HOME=$PWD URL=http://{}; {script}", self.address());
        let ran = self.site.folder.run("bash", &["-c", &script]);
        assert_eq!(ran.code, 0, "{}{}", ran.out, ran.err);
        ran.out
    }

    fn refused_nothing(&self, agent: &str, least: usize) {
        assert!(
            self.site.requests_of(agent).len() >= least,
            "{}",
            self.site.folder.read("access.log")
        );
        assert!(!self.front.folder.read("access.log").contains("\" 403 "), "{}", self.gate.log());
    }
}

#[test]
fn wget_is_bound_under_its_own_name_and_under_chromes() {
    for agent in ["Wget/1.21.3", CHROME] {
        let stack = Stack::start();
        let (log, _) = wget(&format!("http://{}/", stack.address()), agent, &["-e", "robots=off"]);
        assert_eq!(log.matches("ERROR 403").count(), COUNT + 1 - 30);
    }
}

#[test]
fn scrapy_is_bound_under_chromes_name() {
    let stack = Stack::start();
    let spider = "import os, scrapy
class Walk(scrapy.Spider):
    name, start_urls = 'walk', [os.environ['URL']]
    def parse(self, response):
        yield from response.follow_all(css='a')";
    stack.site.folder.write("walk.py", spider);
    stack.run(&format!(
        "scrapy runspider walk.py -s TELNETCONSOLE_ENABLED=0 -s 'USER_AGENT={CHROME}'"
    ));
    let served = stack.site.requests_of("Chrome").len();
    assert!((30..=45).contains(&served), "{served}");
}

#[test]
fn pip_is_not_bound_by_a_simple_index_in_html() {
    let stack = Stack::start();
    stack.run(
        r#"for n in $(seq 40); do
             mkdir -p www/pypi/p$n p${n}-1.dist-info
             printf "Metadata-Version: 2.1\nName: p$n\nVersion: 1\n" > p$n-1.dist-info/METADATA
             printf "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n" > p$n-1.dist-info/WHEEL
             /usr/bin/python3 -m zipfile -c www/pypi/p$n/p$n-1-py3-none-any.whl p$n-1.dist-info
             echo "<a href='p$n-1-py3-none-any.whl'>p$n</a>" > www/pypi/p$n/index.html
           done
           PIP_CONFIG_FILE=/dev/null /usr/bin/python3 -m pip --isolated download --disable-pip-version-check -d got -i $URL/pypi/ $(seq -f p%g 40)"#,
    );
    stack.refused_nothing("pip/", 80);
}

#[test]
fn git_and_apt_are_not_bound() {
    let stack = Stack::start();
    stack.run(
        r#"git init -q source
           for n in $(seq 40); do git -C source -c user.name=A -c user.email=a@site.example commit -q --allow-empty -m $n; done
           cp -r source/.git www/code.git; git -C www/code.git update-server-info
           git clone -q $URL/code.git copy
           for n in $(seq 40); do echo $n > www/p$n.deb; files+=("$URL/p$n.deb" "$PWD/p$n.deb" ""); done
           /usr/lib/apt/apt-helper -o APT::Sandbox::User=$(id -un) -o Acquire::http::Proxy=DIRECT download-file "${files[@]}""#,
    );
    stack.refused_nothing("git/", 40);
    stack.refused_nothing("APT-HTTP", 40);
}

#[test]
fn a_feed_reader_and_an_api_client_are_not_bound() {
    let stack = Stack::start();
    stack.run(
        r#"for n in $(seq 40); do
             echo "<rss version='2.0'><channel><title>$n</title></channel></rss>" > www/$n.rss
             echo "$URL/$n.rss" >> urls; echo "{}" > www/$n.json
           done
           LC_ALL=C.UTF-8 newsboat -u urls -c cache -x reload
           curl -fsS -A Acme/1 $URL/robots.txt "$URL/[1-40].json""#,
    );
    stack.refused_nothing("newsboat", 40);
    stack.refused_nothing("Acme/1", 41);
}
