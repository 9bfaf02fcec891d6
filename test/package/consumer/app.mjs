import { getPool, hostLease } from 'flakepool';
import surge from './surge.cjs';

surge({ getPool, hostLease }).then((result) => console.log(JSON.stringify(result)));
