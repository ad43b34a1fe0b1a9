// Makes a trust store of a PEM bundle. keytool takes one certificate a call, and OpenSSL can only from 3.2 on.
class Trust { public static void main(String[] to) throws Exception {
  java.security.KeyStore store = java.security.KeyStore.getInstance("PKCS12");
  store.load(null, null);
  java.security.cert.CertificateFactory pem = java.security.cert.CertificateFactory.getInstance("X.509");
  for (java.security.cert.Certificate one : pem.generateCertificates(System.in))
    store.setCertificateEntry("" + store.size(), one);
  store.store(new java.io.FileOutputStream(to[0]), "changeit".toCharArray());
} }
