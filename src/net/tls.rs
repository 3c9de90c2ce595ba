//! The one TLS configuration: the system's roots plus the Gateway's extra CAs.

use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use rustls_platform_verifier::Verifier;

use crate::config::Mistake;
use crate::config::network::Endpoint;

pub fn client_config(endpoint: &Endpoint) -> Result<ClientConfig, Mistake> {
    let provider = Arc::new(aws_lc_rs::default_provider());
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .expect("the default provider supports the default versions");
    let tls_proxy = endpoint.proxy.as_ref().filter(|proxy| proxy.tls);
    if endpoint.base.scheme() == "http" && tls_proxy.is_none() {
        // No handshake will happen, and reading the system's roots takes a while.
        return Ok(builder.with_root_certificates(RootCertStore::empty()).with_no_client_auth());
    }

    let mut trust = verifier("NODE_EXTRA_CA_CERTS", endpoint.extra_ca_file.as_deref(), &provider)?;
    if let Some(proxy) = tls_proxy.filter(|proxy| proxy.ca_file.is_some()) {
        let for_proxy = verifier("proxy.tls.caFile", proxy.ca_file.as_deref(), &provider)?;
        trust = Arc::new(ByHost { proxy_host: proxy.host.clone(), for_proxy, for_others: trust });
    }
    let mut config = builder.dangerous().with_custom_certificate_verifier(trust).with_no_client_auth();
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(config)
}

fn verifier(
    setting: &str,
    ca_file: Option<&Path>,
    provider: &Arc<CryptoProvider>,
) -> Result<Arc<dyn ServerCertVerifier>, Mistake> {
    let unusable = |error: &dyn std::fmt::Display| Mistake::at(setting, format!("gives no usable CAs: {error}"));
    let read = |path| CertificateDer::pem_file_iter(path)?.collect::<Result<Vec<_>, _>>();
    let extra = ca_file.map(read).transpose().map_err(|error| unusable(&error))?.unwrap_or_default();
    Ok(Arc::new(Verifier::new_with_extra_roots(extra, provider.clone()).map_err(|error| unusable(&error))?))
}

/// Keeps a proxy's private CA from vouching for the services behind it.
#[derive(Debug)]
struct ByHost {
    proxy_host: String,
    for_proxy: Arc<dyn ServerCertVerifier>,
    for_others: Arc<dyn ServerCertVerifier>,
}

impl ServerCertVerifier for ByHost {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let trust = if name.to_str() == self.proxy_host { &self.for_proxy } else { &self.for_others };
        trust.verify_server_cert(leaf, chain, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.for_others.verify_tls12_signature(message, leaf, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.for_others.verify_tls13_signature(message, leaf, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.for_others.supported_verify_schemes()
    }
}
