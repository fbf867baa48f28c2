//! Debian's WordPress on MariaDB, with one user. The `siege` benchmark runs it too.

use std::net::{SocketAddr, TcpStream};

use crate::browser::Group;
use crate::support::{Folder, Server, eventually, free_address};

pub const PASSWORD: &str = "correct-horse-battery";
/// A blog has `/post-0/` and so on.
pub const POSTS: usize = 400;
/// Its posts are made of `word0` and so on.
pub const WORDS: usize = 300;
/// It has `/tag/topic0/` and so on.
pub const TAGS: usize = 50;
/// A plugin that stops all outgoing requests and mail.
const OFFLINE: &str = "<?php add_filter('pre_http_request', fn() => new WP_Error('offline', 'offline'));
    add_filter('pre_wp_mail', '__return_true'); add_filter('pre_option_show_avatars', '__return_zero');";
/// Each front has its own port.
const LINKS_FOLLOW_HOST: &str =
    "define('WP_HOME', 'http://' . ($_SERVER['HTTP_HOST'] ?? 'site.example'));
    define('WP_SITEURL', WP_HOME);";

/// Installs it in `www`, and returns its running database. `settings` start its `wp-config.php`.
pub fn install(folder: &Folder, settings: &str) -> Server {
    run(folder, "mkdir -p data/blog www; cp -RL /usr/share/wordpress/* www");
    let database = free_address();
    let data = format!("--datadir={}", folder.path("data").display());
    let port = format!("--port={}", database.port());
    let options = ["--no-defaults", &data, &port, "--bind-address=127.0.0.1", "--socket=socket"];
    let private = ["--user=root", "--skip-grant-tables", "--innodb-log-file-size=4M"];
    let server = folder.daemon("mariadbd", &[&options[..], &private].concat(), database);

    folder.write("www/wp-content/mu-plugins/offline.php", OFFLINE);
    folder.write(
        "www/wp-config.php",
        format!(
            "<?php {settings} define('DB_HOST', '{database}'); define('DB_NAME', 'blog');
             define('DB_USER', 'root'); define('DB_PASSWORD', ''); define('DISABLE_WP_CRON', true);
             $table_prefix = 'wp_'; require_once ABSPATH . 'wp-settings.php';"
        ),
    );
    folder.write(
        "install.php",
        format!(
            "<?php define('WP_INSTALLING', true); require 'www/wp-load.php';
             require 'www/wp-admin/includes/upgrade.php';
             wp_install('Blog', 'ada', 'ada@site.example', true, '', '{PASSWORD}');
             $wp_rewrite->set_permalink_structure('/%postname%/'); delete_option('rewrite_rules');"
        ),
    );
    run(folder, "php install.php");
    server
}

/// Starts four workers.
pub async fn php_fpm(folder: &Folder, address: SocketAddr) -> Group {
    eventually("earlier workers end", async || TcpStream::connect(address).is_err()).await;
    let config = format!(
        "[global]\nerror_log = {}\n[www]\nlisten = {address}\npm = static\npm.max_children = 4\n",
        folder.path("fpm.log").display(),
    );
    folder.write("fpm.conf", config);
    let program = glob::glob("/usr/sbin/php-fpm*").unwrap().flatten().next();
    let program = program.expect(".ci/install installs PHP-FPM");
    let mut command = folder.command(program.to_str().unwrap(), &["-FR", "-y", "fpm.conf"]);
    let workers = Group::spawn(folder, "fpm", &mut command);
    eventually("PHP-FPM listens", async || TcpStream::connect(address).is_ok()).await;
    workers
}

fn run(folder: &Folder, script: &str) {
    let ran = folder.run("sh", &["-ec", script]);
    assert_eq!(ran.code, 0, "{script} (.ci/install installs WordPress): {}{}", ran.out, ran.err);
}

/// A WordPress with generated posts and no page cache, for PHP-FPM behind nginx.
pub struct Blog {
    _database: Server,
    php: SocketAddr,
    pub folder: Folder,
}

impl Blog {
    /// PHP is left stopped.
    pub fn install() -> Self {
        let folder = Folder::with(&[]);
        let database = install(&folder, LINKS_FOLLOW_HOST);
        folder.write(
            "posts.php",
            format!(
                "<?php define('WP_IMPORTING', true); require 'www/wp-load.php';
                 mt_srand(1); kses_remove_filters(); $wpdb->query('START TRANSACTION');
                 $words = fn($n) => join(' ', array_map(fn() => 'word' . mt_rand(0, {WORDS} - 1), range(1, $n)));
                 for ($n = 0; $n < {POSTS}; $n++) wp_insert_post([
                   'post_name' => \"post-$n\", 'post_title' => $words(5), 'post_status' => 'publish',
                   'post_content' => join(array_map(fn() => '<p>' . $words(80) . '</p>', range(1, 10))),
                   'post_date' => date('Y-m-d', 1700000000 - $n * 86400), 'post_author' => 1,
                   'tags_input' => ['topic' . $n % {TAGS}, 'topic' . mt_rand(0, {TAGS} - 1)]]);
                 $wpdb->query('COMMIT');"
            ),
        );
        run(&folder, "php posts.php");
        Self { _database: database, php: free_address(), folder }
    }

    pub async fn listen(&self) -> Group {
        php_fpm(&self.folder, self.php).await
    }

    /// What nginx's `server` block needs.
    pub fn locations(&self) -> String {
        format!(
            "root {}; include /etc/nginx/mime.types;
             location / {{ try_files $uri /index.php$is_args$args; }}
             location ~ [.]php$ {{ include /etc/nginx/fastcgi.conf;
               fastcgi_param HTTP_HOST $http_host; fastcgi_pass {}; }}",
            self.folder.path("www").display(),
            self.php
        )
    }
}
