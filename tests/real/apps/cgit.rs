//! cgit, run by fcgiwrap and nginx.

use super::recipes::App;
use super::repository::{FILES, repository};
use super::site::FEED_READER;
use crate::programs::Nginx;
use crate::support::*;

#[tokio::test]
async fn cgit_works_and_crawlers_keep_to_its_content() {
    let (app, runner) = (App { name: "cgit", address: free_address() }, free_address());
    let (source, head) = repository();
    let config = format!(
        "virtual-root=/\nenable-blame=1\nmax-stats=year\nsnapshots=tar.gz zip\nreadme=:README.md\n\
         repo.url=project\nrepo.path={}\n",
        source.path(".git").display()
    );
    let folder = Folder::with(&[("cgitrc", &config)]);
    let _runner = folder.daemon("fcgiwrap", &["-s", &format!("tcp:{runner}")], runner);
    let server = format!(
        "server {{ listen {}; root /usr/share/cgit; try_files $uri @cgit;
         location = /robots.txt {{ return 404; }}
         location @cgit {{
             include /etc/nginx/fastcgi_params; fastcgi_pass {runner};
             fastcgi_param SCRIPT_FILENAME /usr/lib/cgit/cgit.cgi; fastcgi_param PATH_INFO $uri;
             fastcgi_param CGIT_CONFIG {}; }} }}",
        app.address,
        folder.path("cgitrc").display()
    );
    let _server = Nginx::start(folder, app.address, &server);
    app.is_recognised();
    let site = app.behind_nginx().await;
    let at = |rest: &str| format!("/project/{rest}");

    let clone = Folder::with(&[]);
    site.git(&clone, "clone https://SITE/project .");
    assert_eq!(clone.read("README.md"), "first\nsecond\n");
    site.program(FEED_READER, &at("atom/?h=main"), &[]).shows("Second");
    for tool in [CURL, "Wget/1.21.3", "Debian uscan 2.23.4"] {
        site.program(tool, &at("snapshot/project-1.zip"), &[]).shows("project-1/README.md");
    }

    let mut content = Vec::from(["", "about/", "refs/", "log/", "tree/", "tag/?h=v1"].map(at));
    content.extend(["/", "/?ofs=50"].map(String::from));
    for view in ["tree", "plain"] {
        content.extend(FILES.map(|file| at(&format!("{view}/{file}"))));
    }
    site.serves_crawlers(&content);
    site.keeps_crawlers_off(
        &[
            &format!("commit/?id={head}"),
            &format!("diff/README.md?h=main&id={head}"),
            &format!("patch/?id={head}"),
            &format!("tree/README.md?id={head}"),
            &format!("plain/README.md?id={head}"),
            "diff/?id2=v1",
            "diff/README.md?h=v1",
            "stats/",
            "blame/README.md",
            "snapshot/project-1.tar.gz",
            "log/?ofs=1",
            "log/?qt=grep&q=First",
            "log/README.md?showmsg=1",
            "stats/?period=y&ofs=10",
        ]
        .map(at),
    );

    app.follows_the_other_recipes("/project/", &at("blame/README.md")).await;
}
