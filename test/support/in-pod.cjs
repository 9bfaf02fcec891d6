// Preloaded into a process, it stands in for the kubelet's mount: the service account is read from ACCOUNT_DIR.
const fs = require('node:fs');

const mount = '/var/run/secrets/kubernetes.io/serviceaccount';
const { readFileSync } = fs;
fs.readFileSync = (path, ...rest) =>
  readFileSync(typeof path === 'string' ? path.replace(mount, process.env.ACCOUNT_DIR) : path, ...rest);
