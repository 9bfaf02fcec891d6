import * as flakepool from 'flakepool';
import exercise from './exercise.cjs';

exercise(flakepool).then((result) => console.log(JSON.stringify(result)));
