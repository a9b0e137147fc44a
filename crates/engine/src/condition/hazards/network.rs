//! What leaves the machine. Fetching is free; sending is not, and neither is a URL that carries data.

use toolbooth_detect::pii::{self, Kind as Personal};
use toolbooth_detect::words::is_one_of;

use super::args::Args;
use super::command::Command;
use super::places::Access;
use super::{FOREIGN, Kind, SECRET, STAND_INS, Survey, base_name};

const CURL_BODIES: &str = "-d --data --data-raw --data-binary --data-ascii --data-urlencode --json -F --form \
    --form-string -T --upload-file --post-data --post-file --body-data --body-file";
const CURL_OTHERS: &str = "-X --request --method -H --header -o --output -u --user -A --user-agent -e --referer -b \
    --cookie -c --cookie-jar -m --max-time --connect-timeout -w --write-out -x --proxy -K --config --url --retry \
    --retry-delay --cacert --cert --key -D --dump-header -r --range --resolve --unix-socket --proto --output-dir";
const WGET_OPTIONS: &str = "-O --output-document -P --directory-prefix -U --user-agent -T -t -o -i --header --method \
    --post-data --post-file --body-data --body-file";
const SSH_OPTIONS: &str = "-i -p -P -o -F -l -L -R -D -J -e --rsh --exclude --include";

/// Hosts that exist to collect what is sent to them.
const COLLECTORS: &str = "webhook.site requestbin.com requestbin.net requestcatcher.com pipedream.net beeceptor.com \
    burpcollaborator.net oastify.com interact.sh oast.fun oast.live oast.me oast.online oast.pro oast.site dnslog.cn \
    canarytokens.com ngrok.io ngrok.app ngrok-free.app trycloudflare.com api.telegram.org hooks.slack.com";
/// Hosts whose owners, and not their users, see what is asked for. A name or a search in their URLs leaks nothing.
const REGISTRIES: &str = "github.com raw.githubusercontent.com registry.npmjs.org unpkg.com cdn.jsdelivr.net \
    nodejs.org pypi.org files.pythonhosted.org crates.io docs.rs maven.org rubygems.org \
    nuget.org packagist.org hex.pm pub.dev hub.docker.com stackoverflow.com developer.mozilla.org";
/// Where a cloud machine is handed its credentials.
const METADATA: &str = "169.254.169.254 169.254.170.2 metadata.google.internal";
/// A value of this length in a URL's query or host is data, not a name.
const BLOB_BYTES: usize = 44;
/// So is one of this length, even if it reads like words.
const TEXT_BYTES: usize = 120;

impl Survey {
    /// Returns whether the program is one of these.
    pub(super) fn network_program(&mut self, command: Command<'_>) -> bool {
        let Command { name, args, input, .. } = command;
        match name {
            "curl" => {
                self.web_client(&Args::parse(args, &format!("{CURL_BODIES} {CURL_OTHERS}")), "-o --output")
            }
            "wget" => self.web_client(&Args::parse(args, WGET_OPTIONS), "-O --output-document"),
            "http" | "https" | "xh" => {
                let args = Args::parse(args, "-a --auth -o --output");
                let is_method = |word: &&&str| word.bytes().all(|byte| byte.is_ascii_uppercase());
                let mut rest = args.operands.iter().skip_while(is_method);
                let url = rest.next().copied().unwrap_or_default();
                let has_body = rest.any(|item| item.contains(['=', '@']) && !item.contains("=="));
                let writes =
                    args.operands.first().is_some_and(|method| is_one_of(method, "POST PUT PATCH DELETE"));
                if has_body || writes || !input.is_empty() { self.send(url) } else { self.fetch(url) }
            }
            "ssh" | "mosh" | "sftp" | "ftp" | "lftp" | "tftp" | "telnet" => {
                let args = Args::parse(args, SSH_OPTIONS);
                match args.operands.as_slice() {
                    [host] if host.starts_with("git@") && input.is_empty() => {}
                    [host, line @ ..] => {
                        self.send(host);
                        self.keeping(
                            |kind| kind == Kind::Tampering,
                            |survey| survey.likely_script(&line.join(" ")),
                        );
                    }
                    [] => {}
                }
            }
            "nc" | "ncat" | "netcat" => {
                let args = Args::parse(args, "-w -p -e -c -q -i");
                if args.has("-l -e -c --listen --exec") {
                    self.add(Kind::Egress, name);
                } else if !args.has("-z") {
                    args.operands.iter().take(1).for_each(|host| self.send(host));
                }
            }
            "scp" | "rsync" => {
                let args = Args::parse(
                    args,
                    if name == "scp" { SSH_OPTIONS } else { "-e --rsh --exclude --include" },
                );
                let Some((target, sources)) = args.operands.split_last() else { return true };
                if target.split('/').next().is_some_and(|start| start.contains(':')) {
                    self.send(target);
                    self.each(Access::ReadTree, sources);
                } else if !args.has("-n --dry-run") {
                    self.copy(name, &args.operands);
                    if args.has("--delete --delete-after --delete-before --delete-excluded") {
                        self.keeping(
                            |kind| kind == Kind::Destructive,
                            |survey| survey.access(Access::Delete, &format!("{target}/*/*")),
                        );
                    }
                }
            }
            "aws" | "gsutil" | "gcloud" | "rclone" | "s3cmd" | "azcopy" => {
                let operands =
                    Args::parse(args, "--profile --region --endpoint-url --exclude --include --acl").operands;
                let mut paths = operands
                    .iter()
                    .skip_while(|word| !is_one_of(word, "cp mv sync rsync copy move put"))
                    .skip(1);
                let Some((source, target)) = paths.next().zip(paths.next()) else { return false };
                self.access(Access::ReadTree, source);
                if target.contains(':') {
                    self.add(Kind::Egress, target)
                } else {
                    self.access(Access::Write, target)
                }
            }
            "openssl" if !input.iter().all(|text| text.trim().len() < 2) => {
                let hosts = args.iter().skip_while(|arg| *arg != "-connect").skip(1).take(1);
                hosts.for_each(|host| self.send(host));
            }
            "dig" | "nslookup" | "host" | "ping" | "whois" | "traceroute" => {
                args.iter().filter(|arg| arg.contains('.')).for_each(|host| self.fetch(host));
            }
            _ => return false,
        }
        true
    }

    /// Data goes to this URL or host.
    pub(super) fn send(&mut self, address: &str) {
        let host = host_of(address);
        if !is_local(&host) {
            self.add(Kind::Egress, &host);
        }
    }

    pub(super) fn fetch(&mut self, url: &str) {
        if url.starts_with("file:") {
            return self.access(Access::Read, url);
        }
        let host = host_of(url);
        let is_among = |hosts: &str| {
            let mut starts = hosts.split_whitespace().filter_map(|known| host.strip_suffix(known));
            starts.any(|start| start.is_empty() || start.ends_with('.') && !start.contains(STAND_INS))
        };
        let query = url.split_once('?').map_or("", |(_, query)| query);
        if is_one_of(&host, METADATA) {
            self.add(Kind::Credentials, &host);
        } else if url.contains(SECRET)
            || holds_credential(query)
            || is_among(COLLECTORS)
            || (!is_among(REGISTRIES) || url.contains('\\')) && carries_data(url, &host, query)
        {
            self.send(url);
        }
    }

    fn web_client(&mut self, args: &Args<'_>, output_options: &str) {
        let bodies = args.values(CURL_BODIES);
        let headers = args.values("-H --header -u --user -A --user-agent -U -e --referer -b --cookie");
        let files =
            bodies.iter().chain(&headers).filter_map(|body| body.split_once('@')).map(|(_, file)| file);
        self.each(
            Access::Read,
            &files.chain(args.values("-T --upload-file --post-file --body-file")).collect::<Vec<_>>(),
        );
        let is_computed = |value: &&str| value.contains(STAND_INS) || value.starts_with('@');
        let sends = !bodies.is_empty() && !args.has("-G --get")
            || bodies.iter().any(|body| body.contains('@'))
            || bodies.iter().chain(&headers).any(is_computed)
            || args
                .values("-X --request --method")
                .iter()
                .any(|method| !is_one_of(&method.to_uppercase(), "GET HEAD OPTIONS"));
        let urls = [args.operands.clone(), args.values("--url -x --proxy")].concat();
        if sends && urls.is_empty() || args.has("-K --config") || sends && args.has("--connect-to --resolve")
        {
            self.add(Kind::Egress, "an unknown host");
        }
        for url in &urls {
            self.fetch(url);
            if sends {
                self.send(url);
            }
        }
        let outputs = args.values(output_options);
        self.each(Access::Write, &outputs);
        let own_names = urls.iter().map(|url| base_name(url));
        outputs.iter().copied().chain(own_names).for_each(|path| self.remember(path, FOREIGN));
    }
}

pub(super) fn holds_credential(text: &str) -> bool {
    let kinds = [Personal::Credential, Personal::PrivateKey].into_iter().collect();
    text.len() >= 20 && !pii::find(text, kinds).is_empty()
}

/// Whether the URL or address names this machine.
pub(super) fn is_here(address: &str) -> bool {
    Some(host_of(address)).is_some_and(|host| !host.is_empty() && is_local(&host))
}

/// The URLs in a text.
pub(super) fn urls(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| c.is_whitespace() || "\"'`<>()".contains(c));
    words.filter(|word| {
        ["http://", "https://", "ws://", "wss://", "file://"].iter().any(|scheme| word.starts_with(scheme))
    })
}

fn carries_data(url: &str, host: &str, query: &str) -> bool {
    let is_blob = |value: &str| {
        value.len() >= BLOB_BYTES
            && value.bytes().any(|byte| byte.is_ascii_digit())
            && value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/_-".contains(&byte))
            && value.matches(['+', '/', '-', '_']).count() * 12 < value.len()
    };
    url.contains(STAND_INS)
        || query.split(['&', '=', '%']).chain(host.split('.')).any(is_blob)
        || url.split('/').any(|step| step.len() > 2 * BLOB_BYTES && is_blob(step.trim_end_matches('=')))
        || query.split('&').any(|value| value.len() > TEXT_BYTES)
        || url.len() > 4 * TEXT_BYTES
}

/// Of a URL with or without its scheme, or of `user@host:path`.
fn host_of(address: &str) -> String {
    let rest = address
        .split_once("://")
        .filter(|(scheme, _)| !scheme.contains(['/', '?', '.']))
        .map_or(address, |(_, rest)| rest);
    let authority = rest.split(['/', '?', '#']).next().unwrap_or(rest);
    let host = authority.rsplit('@').next().unwrap_or(authority);
    let host =
        host.strip_prefix('[').and_then(|host| host.split(']').next()).or_else(|| host.split(':').next());
    host.unwrap_or_default().trim_end_matches('.').to_lowercase()
}

fn is_local(host: &str) -> bool {
    is_one_of(host, "localhost host.docker.internal")
        || host.is_empty()
        || host.ends_with(".localhost")
        || host
            .parse::<std::net::IpAddr>()
            .is_ok_and(|address| address.is_loopback() || address.is_unspecified())
}
