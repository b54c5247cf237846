//! The `uri` of a `database` side.

use std::fmt;
use std::path::PathBuf;

use percent_encoding::percent_decode_str;
use url::Url;

/// Shows no password, in `Display` or in `Debug`.
#[derive(Clone, PartialEq)]
pub enum Uri {
    Postgres(Url),
    Redshift(Url),
    Mysql(Url),
    SqlServer(Url, SqlServerOptions),
    Sqlite(PathBuf),
}

#[derive(Clone, Default, PartialEq)]
pub struct SqlServerOptions {
    pub user: String,
    pub database: String,
    /// Everything is encrypted, and not just the login.
    pub encrypt: bool,
    /// TLS comes before anything else, as in TDS 8.0.
    pub strict: bool,
    pub trust_server_certificate: bool,
    pub ca_file: Option<String>,
    pub hostname_in_certificate: Option<String>,
}

impl SqlServerOptions {
    /// An option that was misspelled must not leave a connection unencrypted, so it is an error.
    fn of(url: &Url) -> Result<Self, String> {
        let database = decoded(url.path().trim_start_matches('/'));
        let mut options = Self { user: decoded(url.username()), database, ..Self::default() };
        for (name, value) in url.query_pairs() {
            match (name.to_lowercase().replace('_', "").as_str(), value.to_lowercase().as_str()) {
                ("encrypt", "true" | "yes" | "mandatory") => options.encrypt = true,
                ("encrypt", "strict") => (options.encrypt, options.strict) = (true, true),
                ("trustservercertificate", "true" | "yes") => options.trust_server_certificate = true,
                ("encrypt", "false" | "no" | "optional") | ("trustservercertificate", "false" | "no") => {}
                ("trustservercertificateca", _) => options.ca_file = Some(value.into_owned()),
                ("hostnameincertificate", _) => options.hostname_in_certificate = Some(value.into_owned()),
                _ => {
                    return Err(
                        "An mssql URI takes encrypt (true, false or strict), trust_server_certificate (true or \
                                false), trust_server_certificate_ca and hostname_in_certificate."
                            .into(),
                    );
                }
            }
        }
        if options.trust_server_certificate && options.ca_file.is_some() {
            return Err("Give only one of trust_server_certificate and trust_server_certificate_ca.".into());
        }
        Ok(options)
    }
}

impl Uri {
    pub fn parse(text: &str) -> Result<Self, String> {
        let invalid = || {
            "Expected a URI such as postgresql://user@host:5432/database. A password that holds @, /, ? or # \
             must be percent-encoded, or given as `password`."
                .to_owned()
        };
        let (scheme, rest) = text.split_once("://").ok_or_else(invalid)?;
        let server = || {
            // The url crate wants a host, which a Unix socket given as `?host=` does not have.
            let url = Url::parse(text).or_else(|_| Url::parse(&text.replacen("@/", "@localhost/", 1)));
            let url = url.map_err(|_| invalid())?;
            // An unescaped password spills into these parts, where messages would show it.
            let in_name = url.query_pairs().any(|(name, _)| name.contains('@'));
            let spilled = url.path().contains('@') || url.fragment().is_some() || in_name;
            if spilled { Err(invalid()) } else { Ok(url) }
        };
        match scheme.to_ascii_lowercase().as_str() {
            "postgres" | "postgresql" => server().map(Self::Postgres),
            "redshift" => server().map(Self::Redshift),
            "mysql" | "mariadb" => server().map(Self::Mysql),
            "mssql" => server().and_then(|url| Ok(Self::SqlServer(url.clone(), SqlServerOptions::of(&url)?))),
            "sqlite" if !rest.is_empty() => Ok(Self::Sqlite(decoded(rest).into())),
            _ => Err(
                "Expected the scheme postgres, postgresql, redshift, mysql, mssql or sqlite (sqlite:///path/to/file.db)."
                    .into(),
            ),
        }
    }

    /// Whether the text starts like a URI that `parse` takes.
    pub fn is_known_scheme(text: &str) -> bool {
        text.split_once("://").is_some_and(|(scheme, _)| Self::parse(&format!("{scheme}://host/name")).is_ok())
    }

    fn url(&self) -> Option<&Url> {
        match self {
            Self::Postgres(url) | Self::Redshift(url) | Self::Mysql(url) | Self::SqlServer(url, _) => Some(url),
            Self::Sqlite(_) => None,
        }
    }

    pub fn is_same_server(&self, other: &Self) -> bool {
        let address = |uri: &Self| uri.url().map(|url| url[url::Position::BeforeUsername..].to_owned());
        std::mem::discriminant(self) == std::mem::discriminant(other) && address(self) == address(other)
    }

    /// The same, as any user and with any options.
    pub fn is_at(&self, other: &Self) -> bool {
        let place = |uri: &Self| {
            uri.url().map(|url| (url.host_str().map(str::to_lowercase), url.port(), url.path().to_owned()))
        };
        std::mem::discriminant(self) == std::mem::discriminant(other) && place(self) == place(other)
    }

    /// Every spelling of every password in the URI, the decoded one first.
    pub fn passwords(&self) -> Vec<String> {
        let Some(url) = self.url() else { return Vec::new() };
        let in_query =
            url.query_pairs().filter(|(name, _)| name.contains("password")).map(|(_, value)| value.into_owned());
        url.password()
            .into_iter()
            .flat_map(|password| [decoded(password), password.to_owned()])
            .chain(in_query)
            .collect()
    }
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

impl fmt::Display for Uri {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) => write!(f, "sqlite://{}", path.display()),
            Self::Postgres(url) | Self::Redshift(url) | Self::Mysql(url) | Self::SqlServer(url, _) => {
                let mut url = url.clone();
                let _ = url.set_password(None);
                url.set_query(None);
                url.fmt(f)
            }
        }
    }
}

impl fmt::Debug for Uri {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
