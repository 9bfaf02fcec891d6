import { exhaustion } from './exhaustion.js';
import { manners } from './manners.js';
import { peers } from './peers.js';
import { scaling } from './scaling.js';
import { server } from './server.js';
import { targets } from './targets.js';

export const suites = [peers, targets, scaling, exhaustion, server, manners];
