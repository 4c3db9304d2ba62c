//! Each request is inspected once, whatever nginx does with it afterwards. `weir run` sets up no
//! error pages or subrequests, so these tests load the module into an nginx of their own.

use std::fs;

use weir_e2e::{Connection, ENGINES, Origin, free_address, respond, wait_for};

use crate::RULES;
use crate::own_nginx::OwnNginx;

#[test]
fn redirects_error_pages_and_subrequests_are_not_inspected_again() {
    let origin = Origin::new(|request, out| match request.uri() {
        "/missing" => respond(out, 404, "", "missing"),
        "/accelerated" => respond(out, 200, "X-Accel-Redirect: /page?from=attack\r\n", ""),
        "/leak" => respond(out, 200, "Content-Type: text/plain\r\n", "secret"),
        uri => respond(out, 200, "Content-Type: text/plain\r\n", format!("this is {uri}")),
    });
    let dir = tempfile::tempdir().unwrap();
    let seen = |phase| format!("SecAction \"id:10{phase},phase:{phase},pass,log,msg:'Seen'\"\n");
    fs::write(dir.path().join("rules.conf"), seen(1) + &seen(2) + &seen(5) + RULES).unwrap();
    fs::write(dir.path().join("file"), "x".repeat(100_000) + "secret").unwrap();

    for engine in ENGINES {
        let (address, files, origin) = (free_address(), dir.path().display(), &origin.url);
        let nginx = OwnNginx::start(&format!(
            "server {{
                listen {address}; weir_rules {files}/rules.conf engine={engine};
                proxy_intercept_errors on; sendfile on; root {files};
                error_page 403 /denied?from=attack; error_page 404 =410 /gone?from=attack;
                location / {{ proxy_pass {origin}; }}
                location /rewritten {{ rewrite ^ /page?from=attack last; }}
                location /named {{ try_files /absent @named; }}
                location @named {{ proxy_pass {origin}; }}
                location /guarded {{ auth_request /auth; proxy_pass {origin}; }}
                location /auth {{
                    proxy_pass {origin}/?from=attack;
                    proxy_pass_request_body off; proxy_set_header Content-Length '';
                }}
                location /file {{ error_page 405 =200 /file; }}
            }}"
        ));
        let mut client = Connection::to(address);
        let cases = [
            ("/page", "q=attack", 403, "this is /denied"),
            ("/leak", "q=benign", 403, "this is /denied"),
            ("/missing", "q=benign", 410, "this is /gone"),
            ("/accelerated", "q=benign", 200, "this is /page"),
            ("/rewritten", "q=benign", 200, "this is /page"),
            ("/named", "q=benign", 200, "this is /named"),
            ("/guarded", "q=benign", 200, "this is /guarded"),
            ("/file", "q=benign", 403, "Request blocked"),
        ];
        for (index, (uri, body, status, page)) in cases.into_iter().enumerate() {
            client.send(format!(
                "POST {uri} HTTP/1.1\r\nHost: app.test\r\nContent-Length: 8\r\n\
                 Content-Type: application/x-www-form-urlencoded\r\n\r\n{body}"
            ));
            let reply = client.message();
            assert_eq!(reply.status(), status, "{engine} {uri}");
            assert!(reply.contains(page) && !reply.contains("secret"), "{engine} {reply:?}");

            let line = wait_for("its line", || nginx.log().lines().nth(index).map(str::to_owned));
            assert!(
                line.contains(&format!("method=POST uri=\"{uri}\" status={status} ")),
                "{line}"
            );
            for rule in ["[101 ", "[102 ", "[105 "] {
                assert_eq!(line.matches(rule).count(), 1, "{line}");
            }
        }
        assert_eq!(nginx.log().lines().count(), cases.len());
    }
}
