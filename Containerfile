# `make image` builds the static program and puts it in the context, beside the public CAs that a kubeconfig without a
# CA of its own relies on.
FROM scratch
COPY bootwatch /bootwatch
COPY ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY LICENSE /LICENSE
USER 65532:65532
ENTRYPOINT ["/bootwatch"]
CMD ["run"]
